import numpy as np

import aidif
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env


def run(controller, schedule, episodes=12):
    return aidif.evaluate(controller, lambda: make_env(HALFCHEETAH, schedule), episodes, steps=300)


def test_it_beats_the_paper_at_other_switch_times(cheetah):
    result = run(cheetah, {70: "gravity=5", 170: "nominal"})
    assert result.total.low > 1_101
    assert result.returns(70, 170).mean() > 237
    assert np.median(result.delays) <= 2
    assert result.accuracy["gravity"] > 0.97
    assert result.false_alarms < 5


def test_a_dead_actuator_is_unknown(cheetah):
    unknown = np.array([t.percepts.unknown for t in run(cheetah, {100: "first_actuator=0"}).trials])
    assert unknown[:, :100].mean() < 0.02
    assert unknown[:, 100:110].any(1).mean() > 0.8


def test_the_paper_preset_runs():
    result = run(aidif.load("halfcheetah", preset="paper"), HALFCHEETAH.protocol(), episodes=3)
    assert result.total.mean > 800
