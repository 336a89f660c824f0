from dataclasses import fields

import gymnasium
import numpy as np
import pytest

from aidif import AidifError, evaluate, load_logs
from aidif.sim import Physics, Shifted
from aidif.sim.bodies import BODIES, HALFCHEETAH
from aidif.sim.collect import Recipe, collect
from aidif.sim.imperfect import Imperfect
from aidif.sim.shifted import RandomlyShifted, make_env
from aidif.sim.teachers import load_teachers, measure_skill

ACTIONS = np.random.default_rng(0).choice([-1.0, 1.0], (60, 6))


def trajectory(env):
    env.reset(seed=0)
    return np.array([env.step(action)[0] for action in ACTIONS])


@pytest.mark.parametrize("factor", [field.name for field in fields(Physics)])
def test_each_shift_acts_from_its_step_and_is_undone_exactly(factor):
    plain, env = trajectory(HALFCHEETAH.plain_env()), make_env(HALFCHEETAH, {20: f"{factor}=0.7"})
    shifted = trajectory(env)
    np.testing.assert_array_equal(shifted[:20], plain[:20])
    assert np.abs(shifted[20:] - plain[20:]).max() > 0.1
    np.testing.assert_array_equal(trajectory(env), shifted)


def test_the_state_carries_across_a_switch():
    barely = make_env(HALFCHEETAH, {20: "gravity=1.000000001", 21: "nominal"})
    np.testing.assert_allclose(
        trajectory(barely)[:25], trajectory(HALFCHEETAH.plain_env())[:25], atol=1e-4
    )


def test_random_switches_follow_the_seed():
    def regimes(seed):
        env = RandomlyShifted(HALFCHEETAH.plain_env(), list(HALFCHEETAH.regimes), 5)
        env.reset(seed=seed)
        return [env.step(action)[4]["regime"] for action in ACTIONS]

    assert regimes(0) == regimes(0) != regimes(1)
    assert set(regimes(0) + regimes(1)) == set(HALFCHEETAH.regimes)


def test_a_delay_applies_each_action_late():
    late = Imperfect(HALFCHEETAH.plain_env(), action_delay=1)
    trajectory(late)
    np.testing.assert_array_equal(late.unwrapped.data.ctrl, ACTIONS[-2])


def test_mistakes_are_named():
    with pytest.raises(AidifError, match="MuJoCo"):
        Shifted(gymnasium.make("Pendulum-v1"), {})
    with pytest.raises(AidifError, match="gravity, friction"):
        make_env(HALFCHEETAH, {5: "gravty=2"})


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_bundled_teachers_move_forward(body):
    for regime, policy in load_teachers(body).items():
        assert measure_skill(body, regime, policy, 2, 0).score > 0.5 * body.regimes[regime].skill[0]


def test_collected_logs_load_and_are_never_mixed_with_others(tmp_path):
    collect(HALFCHEETAH, Recipe(fraction=0.001), tmp_path, progress=False)
    logs = load_logs(tmp_path / "*")
    assert set(logs.regime_names) == set(HALFCHEETAH.regimes)
    assert {len(episode) for episode in logs.episodes} == {100}
    with pytest.raises(AidifError, match="other logs"):
        collect(HALFCHEETAH, Recipe("paper", fraction=0.001), tmp_path, progress=False)


def test_evaluate_takes_anything_with_reset_and_act():
    class Still:
        def reset(self):
            pass

        def act(self, observation):
            return np.zeros(1)

    result = evaluate(Still(), lambda: gymnasium.make("Pendulum-v1"), 3)
    assert list(result.windows) == ["0-199"]
    assert result.total.low < result.returns().mean() < result.total.high < 0
    assert (result.delays, result.false_alarms) == ([], None)
