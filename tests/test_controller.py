import multiprocessing
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import aidif
from aidif.study.toy import Leak

READINGS = 1 + 0.05 * np.random.default_rng(0).standard_normal((10, 1))


@pytest.fixture(params=["linear", "network"])
def dynamics(request):
    return request.param


def run(controller, schedule):
    """Levels and reports of one closed-loop episode."""
    env, steps = Leak(schedule), []
    level, _ = env.reset(seed=0)
    controller.reset(seed=0, forget_action=True)
    for _ in range(50):
        level = env.step(controller.act(level))[0]
        steps.append((level[0], controller.report))
    levels, reports = zip(*steps, strict=True)
    return np.array(levels), reports


def test_it_notices_the_switch_and_holds_its_target(pump):
    levels, reports = run(pump, {0: "strong", 25: "weak"})
    assert [report.regime for report in reports[5:]] == ["strong"] * 21 + ["weak"] * 24
    assert [step for step, report in enumerate(reports) if report.changed] == [26]
    assert np.abs(levels[35:] - 1).mean() < 0.08
    last = reports[-1]
    assert last.plan.shape == last.predicted.shape == (pump.world.architecture.horizon, 1)
    assert last.predicted[0, 0] == pytest.approx(levels[-1], abs=0.08)
    assert sum(last.belief.values()) == pytest.approx(1)
    assert (last.fault, last.unknown) == (None, False)


def test_the_target_moves_without_training_but_not_past_a_keep(pump):
    pump.set_target("level", 0.4)
    assert run(pump, {0: "strong"})[0][20:].mean() == pytest.approx(0.4, abs=0.08)
    pump.set_target("level", 2.0)
    levels = run(pump, {0: "strong"})[0][20:]
    assert levels.min() > 1.2 and np.quantile(levels, 0.95) < 1.5
    with pytest.raises(aidif.AidifError, match="the logs cover level"):
        pump.set_target("level", 50)


def test_the_same_actions_after_saving_and_loading_in_a_new_process(pump, tmp_path):
    pump.save(tmp_path / "copy.aidif")
    program = (
        "import aidif, sys; c = aidif.load(sys.argv[1]); c.reset(seed=0);"
        f"print([c.act(o).item() for o in {READINGS.tolist()}])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "copy.aidif"], text=True
    )
    assert printed.strip() == str([pump.act(reading).item() for reading in READINGS])


def test_an_unseeded_run_replays_from_its_recorded_seed(pump):
    def play():
        return [pump.act(reading, applied=[0.1]).item() for reading in [*READINGS, [np.nan], [1]]]

    pump.reset()
    first = play()
    pump.reset(pump.seed)
    assert play() == first


def test_nothing_compiles_after_the_first_step(pump, caplog):
    pump.act([1.0])
    with jax.log_compiles():
        pump.act(np.float64([1]), applied=[0])
        pump.set_target("level", 0.5)
        pump.act([np.nan], fallback=[0])
        pump.reset()
        pump.act(np.array([1]))
        assert pump.report.regime in pump.regime_names
        assert not caplog.records
        jax.jit(lambda x: x + 1)(0)
        assert caplog.records


def test_batches_and_predict_act_as_single_calls_do(pump):
    single = [pump.act(reading) for reading in READINGS[:3]]
    batch = pump.batch([0, 1])
    np.testing.assert_allclose([batch.act([r, r])[0] for r in READINGS[:3]], single, atol=1e-4)
    for _ in range(2):
        actions = [
            pump.predict([r, r], episode_start=[i == 0] * 2)[0][1]
            for i, r in enumerate(READINGS[:3])
        ]
        np.testing.assert_allclose(actions, single, atol=1e-4)


def test_in_shadow_the_belief_follows_the_applied_actions(pump):
    env, random = Leak({0: "weak"}), np.random.default_rng(0)
    level, applied = env.reset(seed=0)[0], None
    for _ in range(10):
        pump.act(level, applied=applied)
        level = env.step(applied := random.uniform(-0.4, 0.9, 1))[0]
    assert pump.report.belief["weak"] > 0.99


@pytest.mark.parametrize(
    ("bad", "cause"), [(np.nan, "is nan"), (1e30, "is 1e+30"), (6.5, "outside its range")]
)
def test_a_prediction_stands_in_for_a_bad_reading_until_the_fallback_does(pump, bad, cause):
    env = Leak({0: "weak"})
    level, _ = env.reset(seed=0)
    for _ in range(20):
        level = env.step(pump.act(level))[0]
    belief = pump.report.belief
    for _ in range(14):
        level = env.step(pump.act([bad]))[0]
    assert level[0] == pytest.approx(1, abs=0.2)
    assert "level" in pump.report.fault and cause in pump.report.fault
    assert pump.report.belief == pytest.approx(belief, abs=0.02)
    with pytest.raises(aidif.AidifError, match=r"level.*fallback"):
        for _ in range(200):
            pump.act([bad])
    pump.fallback = [0.0]
    assert [pump.act([bad]) for _ in range(4)][-1] == 0
    pump.act([1.0])
    assert (pump.report.fault, pump.report.changed, pump.report.regime) == (None, False, "weak")


@pytest.mark.parametrize("stuck", [None, 0.0])
def test_a_frozen_reading_is_named_and_does_not_drive_the_machine(pump, stuck):
    env, faults, levels = Leak({0: "strong"}), [], []
    level, _ = env.reset(seed=0)
    for _ in range(20):
        level = env.step(pump.act(reading := level))[0]
    for _ in range(12):
        levels.append(env.step(pump.act(reading if stuck is None else [stuck]))[0][0])
        faults.append(pump.report.fault)
    assert all("level is frozen" in fault for fault in faults[4:])
    assert np.abs(np.array(levels[6:]) - 1).max() < 0.25


def test_a_knock_is_no_fault(pump):
    env = Leak({0: "strong"})
    level, _ = env.reset(seed=0)
    for step in range(40):
        level = env.step(pump.act(level))[0] - 0.8 * (step >= 20)
        assert pump.report.fault is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.floats(width=32) | st.floats(-3, 3),
            st.sampled_from([None, [-9999], [np.inf]]),
            st.booleans(),
        ),
        min_size=2,
        max_size=40,
    )
)
def test_no_reading_reset_or_wild_applied_action_breaks_a_limit(pump, steps):
    actions = []
    for reading, applied, reset in steps:
        if reset:
            pump.reset(seed=0)
        actions.append(pump.act([reading], applied, fallback=[0.9]).item())
        assert applied is None or "applied pump" in pump.report.fault
    assert min(actions) >= -0.4 and max(actions) <= 0.9
    assert np.abs(np.diff(actions)).max() <= 0.3


def test_a_pickled_controller_goes_on_from_the_same_step(pump):
    pump.set_target("level", [0.5, 0.6, 0.7, 0.8])
    pump.act(READINGS[0])
    copy = pickle.loads(pickle.dumps(pump))
    assert (copy.verdict, copy.targets) == (pump.verdict, pump.targets)
    assert [copy.act(x) for x in READINGS[1:]] == [pump.act(x) for x in READINGS[1:]]


def test_a_restored_snapshot_gives_the_actions_of_an_unbroken_run(pump, cheetah):
    pump.act(READINGS[0])
    saved = pump.snapshot()
    unbroken = [pump.act(x) for x in READINGS[1:]]
    pump.reset(seed=5)
    pump.restore(saved)
    assert [pump.act(x) for x in READINGS[1:]] == unbroken
    with pytest.raises(aidif.AidifError, match="another model"):
        cheetah.restore(saved)
    with pytest.raises(aidif.AidifError, match="damaged"):
        pump.restore(saved[:-9])


def test_a_new_goal_is_pursued_and_its_numbers_compile_nothing(pump, caplog, tmp_path):
    def goal(cap):
        return aidif.target("level", 1.0, tolerance=cap / 10) + aidif.keep("level", high=cap)

    amended = aidif.Controller(pump.model)
    amended.set_goal(goal(0.9))
    run(amended, {0: "strong"})
    with jax.log_compiles():
        amended.set_goal(goal(0.6))
        amended.set_limits({"pump": (-0.2, 0.5)})
        levels, reports = run(amended, {0: "strong"})
    assert "Compiling" not in caplog.text
    assert 0.35 < levels[20:].mean() < 0.6
    assert all(-0.2001 <= report.plan.min() <= report.plan.max() <= 0.5001 for report in reports)
    amended.save(tmp_path / "amended.aidif")
    assert aidif.load(tmp_path / "amended.aidif").amendments == amended.amendments


def test_orders_beyond_the_logs_are_refused_and_change_nothing(pump):
    goal, limits = pump.goal, pump.limits
    for cause, order in {
        "the logs cover level": lambda: pump.set_goal(aidif.target("level", 50)),
        "cannot support keeping": lambda: pump.set_goal(aidif.keep("level", low=50)),
        "has not learned a reward": lambda: pump.set_goal(aidif.reward()),
        "train with wider limits": lambda: pump.set_limits({"pump": (-5, 5)}),
    }.items():
        with pytest.raises(aidif.AidifError, match=cause):
            order()
    assert (pump.goal, pump.limits) == (goal, limits)


def test_an_episode_that_ends_early_is_no_frozen_sensor(pump):
    lengths = iter([3, 50])
    result = aidif.evaluate(pump, lambda: TimeLimit(Leak({0: "strong"}), next(lengths)), 2)
    assert [len(trial.rewards) for trial in result.trials] == [3, 50]


def test_predict_has_a_report_and_is_reset(pump):
    first = [pump.predict(reading)[0] for reading in READINGS]
    assert pump.report.plan[0] == first[-1]
    pump.reset()
    assert [pump.predict(reading)[0] for reading in READINGS] == first


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error(pump):
    def child():
        with pytest.raises(aidif.AidifError, match="spawn"):
            pump.act([1.0])

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(30)
    process.kill()
    assert process.exitcode == 0


def test_learning_further_keeps_a_regime_that_the_new_logs_lack(pump, tmp_path):
    aidif.evaluate(pump, lambda: Leak({0: "strong"}), 40).save_logs(tmp_path / "own.hdf5")
    logs, config = aidif.load_logs(tmp_path / "own.hdf5"), aidif.TrainingConfig(effort=0.3)
    later = aidif.train(logs, start=pump, config=config, progress=False)
    result = aidif.evaluate(later, lambda: Leak({0: "strong", 25: "weak"}), 10)
    assert np.median(result.delays) <= 2
    assert -result.returns(35).mean() / 15 < 0.1


def test_mistakes_name_their_cause(pump):
    with pytest.raises(aidif.AidifError, match=r"expected 1 observation values, got 2.*level"):
        pump.act([1, 2])
    with pytest.raises(aidif.AidifError, match="outside its limits"):
        pump.fallback = [5]
    with pytest.raises(aidif.AidifError, match="seed"):
        pump.reset(-1)
    with pytest.raises(aidif.AidifError, match="a target is a number"):
        pump.set_target("level", "high")
    with pytest.raises(aidif.AidifError, match="no level; its labels are: depth"):
        pump.act({"depth": 1})
    with pytest.raises(aidif.AidifError, match="candidates"):
        aidif.PlannerConfig(candidates=0)
