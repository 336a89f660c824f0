"""Kinds of action, channel and goal that linear dynamics must serve."""

import numpy as np
import pytest

import aidif
from aidif.model.dataset import make_dataset, measure_scaling
from aidif.model.regulator import Regulator
from aidif.study.toy import Leak, random_log
from aidif.training.world.slew import find_slew
from aidif.training.world.upsets import without_upsets


def test_an_on_off_action_keeps_to_its_values_and_an_unmet_keep_is_said():
    """The level is read on top of an offset that single precision would drown it in."""
    random, base = np.random.default_rng(0), 5.4e6
    actions, levels = random.integers(0, 2, 1_000).repeat(3).astype(float), [0.5]
    for action in actions:
        levels.append(0.9 * levels[-1] + 0.1 * action + random.normal(0, 0.01))
    logs = aidif.load_logs({"one": {"observations": base + np.array(levels), "actions": actions}})
    goal = aidif.target(0, base + 0.6) + aidif.keep(0, base + 0.595, base + 0.605)
    controller, level, taken = aidif.train(logs, goal, progress=False), 0.3, []
    controller.reset(seed=0)
    for _ in range(80):
        taken.append(controller.act([base + level]).item())
        level = 0.9 * level + 0.1 * taken[-1] + random.normal(0, 0.01)
    assert set(taken) == {0, 1}
    assert np.mean(taken[30:]) == pytest.approx(0.6, abs=0.15)
    assert controller.verdict.grade == "unproven"
    assert any("is not met" in reason for reason in controller.verdict.reasons)


def test_an_angle_goes_the_short_way_round():
    def turned(angle, speed, action):
        return (angle + 0.1 * speed + np.pi) % (2 * np.pi) - np.pi, 0.8 * speed + action

    random, states = np.random.default_rng(0), [(0.0, 0.0)]
    actions = random.uniform(-1, 1, 800).repeat(4)
    for action in actions:
        states.append(turned(*states[-1], action + random.normal(0, 0.02)))
    log = {"observations": np.array(states), "actions": actions}
    logs = aidif.load_logs({"one": log | {"observation_names": ["yaw", "spin"]}}, angles=["yaw"])
    controller, states = aidif.train(logs, aidif.target("yaw", -2.8), progress=False), [(2.8, 0.0)]
    controller.reset(seed=0)
    for _ in range(40):
        action = controller.act(states[-1]).item()
        states.append(turned(*states[-1], action + random.normal(0, 0.02)))
        assert controller.report.fault is None
    assert min(abs(angle) for angle, _ in states) > 2.5
    assert states[-1][0] == pytest.approx(-2.8, abs=0.1)


def test_a_reward_made_of_a_distance_gets_a_regulator_a_verdict_and_discovered_regimes():
    runs = [random_log(regime, 2_000, seed) for seed, regime in enumerate(("strong", "weak"))]
    logs = aidif.load_logs(
        [r | {"rewards": -abs(np.ravel(r["observations"])[1:] - 1)} for r in runs]
    )
    controller = aidif.train(logs, progress=False)
    assert isinstance(controller.model, Regulator) and len(controller.regime_names) == 2
    verdict = controller.verdict
    result = aidif.evaluate(controller, lambda: Leak({0: "strong", 25: "weak"}), 5)
    assert verdict.grade == "better"
    assert verdict.logged.reward < -0.3
    assert result.returns(35).mean() / 15 == pytest.approx(verdict.predicted.reward, abs=0.05)


@pytest.mark.parametrize("crash", [False, True])
def test_far_rows_are_left_out_only_if_they_follow_other_dynamics(crash):
    random, runs = np.random.default_rng(0), []
    for size in [1] * 40 + [40]:
        actions, levels = size * random.uniform(-1, 1, 100), [0.0]
        for action in actions:
            gain = -1 if crash and size > 1 else 1
            levels.append(0.8 * levels[-1] + gain * action + random.normal(0, 0.05))
        runs.append({"observations": np.array(levels), "actions": actions})
    logs = aidif.load_logs(runs, keep_outliers=True)
    assert (without_upsets(logs, aidif.target(0, 1)).transitions < logs.transitions) == crash


@pytest.mark.parametrize("rate", [0.3, np.inf])
def test_an_actuators_own_rate_limit_is_found(rate):
    random, valve, levels = np.random.default_rng(0), 0.0, [0.0]
    actions = random.uniform(-1, 1, 400).repeat(8)
    for action in actions:
        valve += np.clip(action - valve, -rate, rate)
        levels.append(0.9 * levels[-1] + valve + random.normal(0, 0.05))
    logs = aidif.load_logs({"observations": np.array(levels), "actions": actions})
    data = make_dataset(logs.episodes, measure_scaling(logs, 4))
    assert find_slew(data, 1) * data.scaling.action.scale == pytest.approx(rate, rel=0.15)
