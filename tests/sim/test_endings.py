import gymnasium
import numpy as np
import pytest

from aidif import evaluate
from aidif.pages.scores import scores_table
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.endings import is_fall, stalled
from aidif.sim.shifted import make_env


class Rule:
    def __init__(self, act):
        self.act = act

    def reset(self):
        pass


def test_a_cheetah_on_its_nose_fails_only_if_it_stays_there(cheetah):
    def run(steps):
        return evaluate(cheetah, lambda: Tripped(make_env(HALFCHEETAH)), 2, steps=steps)

    class Tripped(gymnasium.Wrapper):
        """Held on its nose from step 60 to step 130."""

        steps = 0

        def step(self, action):
            self.steps += 1
            data = self.unwrapped.data
            if 60 <= self.steps <= 130:
                data.qpos[1:], data.qvel[:] = [0.1, 0.6, *[0] * 6], 0
            return super().step(action)

    running, lying, risen = run(59), run(130), run(220)
    assert (running.failures, running.nose_landings) == (0, 0)
    assert (lying.falls, lying.stuck, lying.failures, lying.nose_landings) == (0, 1, 1, 1)
    assert (risen.stuck, risen.nose_landings) == (0, 1)
    assert ("Stuck at the end", "100%") in scores_table({"": lying}).rows


@pytest.mark.parametrize(
    ("first", "then", "stuck"),
    [(10, 1.5, False), (-2, -2, False), (5, 0.3, True), (0, 0, True), (0.02, 0.02, True)],
)
def test_stuck_is_judged_by_the_body_s_own_pace_and_size(first, then, stuck):
    places = 0.05 * np.repeat([first, then], 100).cumsum()[:, None]
    assert stalled(places, size=1.5)[-1] == stuck


def test_a_solved_task_is_no_fall():
    swing = Rule(lambda observation: np.where(observation[1:] < 0, -1.0, 1.0))
    result = evaluate(swing, lambda: gymnasium.make("MountainCarContinuous-v0"), 2)
    assert all(trial.terminated for trial in result.trials)
    assert (result.failures, result.nose_landings) == (0, None)
    assert not is_fall(True, {"is_success": True}, [0, 0])
    assert is_fall(True, {"is_success": False}, [0, 100])


def test_a_toppled_body_is_a_fall():
    limp = Rule(lambda observation: np.zeros(3))
    result = evaluate(limp, lambda: gymnasium.make("Hopper-v5", healthy_reward=0), 2)
    assert (result.falls, result.stuck, result.failures) == (1, 0, 1)
