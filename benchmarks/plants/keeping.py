"""python -m benchmarks.plants.keeping [PLANT ...] [--models FOLDER]"""

from pathlib import Path

import cyclopts
import numpy as np

import aidif
from aidif.sim.plants.runs import run
from aidif.sim.plants.scoring import TEST_SEEDS
from aidif.sim.plants.script import write_script
from aidif.sim.plants.trained import plant_goal
from benchmarks.plants.learning import learn, routine_controller
from benchmarks.plants.rivals import choose_plants, incumbent, styled_logs
from benchmarks.plants.tables import markdown

_BOUND = 0.6
"""Of the way up the set points' span, so that many set points lie beyond it."""


def main(*plants: str, models: Path | None = None) -> None:
    """Cap the first controlled value: in training, and with `set_goal` on a model without the cap.

    Each cell gives the share of steps above the cap, and the mean error in % of the set points'
    span, counted from the set point or the cap, whichever is lower.

    Parameters
    ----------
    models
        The folder that `python -m benchmarks.plants --models` filled. Otherwise they are trained.
    """
    rows = []
    for plant in choose_plants(plants):
        cap = plant.set_points[0][0] + _BOUND * float(plant.span[0])
        goal = plant_goal(plant) + aidif.keep(plant.controlled[0], high=cap)
        amended = routine_controller(plant, models)
        amended.controller.set_goal(goal)
        trained = learn(plant, styled_logs(plant, incumbent(plant), "routine"), 0, goal)
        rows.append([plant.name])
        for regulator in (trained, amended):
            runs = [run(plant, regulator, write_script(plant, seed)) for seed in TEST_SEEDS]
            values = np.array([each.outputs[plant.hold :, 0] for each in runs])
            asked = np.array([each.script.set_points[plant.hold :, 0] for each in runs])
            error = 100 * abs(values - np.minimum(asked, cap)).mean() / plant.span[0]
            rows[-1].append(f"{np.mean(values > cap):.2%}, {error:.1f}")
    print(markdown(["Plant", "Trained with the cap", "Capped at run time"], rows))


if __name__ == "__main__":
    cyclopts.run(main)
