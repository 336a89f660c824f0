"""python -m benchmarks.plants.sensors [PLANT ...] [--models FOLDER]"""

import runpy
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import cyclopts
import numpy as np

import aidif
from aidif.sim.plants.plant import Plant
from aidif.sim.plants.runs import Moment, run
from aidif.sim.plants.scoring import TEST_SEEDS
from aidif.sim.plants.script import write_script
from benchmarks.plants.learning import routine_controller
from benchmarks.plants.rivals import choose_plants
from benchmarks.plants.tables import markdown

KINDS = ("last", "zero", "far")
_MATTERS, _FAR, _IN_TIME = 0.05, 10, 10
"""Two shares of the reading's logged range, and steps."""
_STABLE = ("heaters", "reactor", "column", "pipe", "masses")


class Failing:
    """From `onset` on, sticks one reading; or, with no `kind`, takes the fallback action."""

    def __init__(self, controller: aidif.Controller, channel: int, kind: str, onset: int) -> None:
        self.controller, self.channel, self.kind, self.onset = controller, channel, kind, onset
        scale = controller.world.scaling.observation.scale[channel]
        self.span = float(np.ptp(controller.model.skills.guard.logged[:, channel]) * scale)
        self.wrong: list[bool] = []
        self.raised: list[bool] = []

    def act(self, readings: np.ndarray, decide: Callable[[np.ndarray], Any]) -> np.ndarray:
        shown, true = np.array(readings), readings[self.channel]
        if len(self.wrong) < self.onset:
            self.value = {"zero": 0, "far": true + _FAR * self.span}.get(self.kind, true)
        elif self.kind:
            shown[self.channel] = self.value
        else:
            return np.asarray(self.controller.fallback)
        action, name = decide(shown), self.controller.observation_names[self.channel]
        self.wrong.append(abs(shown[self.channel] - true) > _MATTERS * self.span)
        self.raised.append(f"observation {name} " in (self.controller.report.fault or ""))
        return action

    @property
    def in_time(self) -> bool | None:
        """None if the reading was never wrong by enough to matter."""
        if not any(self.wrong):
            return None
        return any(self.raised[self.onset : np.argmax(self.wrong) + _IN_TIME])


class Rig(NamedTuple):
    controller: aidif.Controller
    outputs: Callable[[Failing, int], np.ndarray]
    """Of one run with this seed, in units of the set points' span."""
    steps: int


def plant_rig(plant: Plant, models: Path | None) -> Rig:
    trained = routine_controller(plant, models)

    def outputs(failing: Failing, seed: int) -> np.ndarray:
        class Faulty:
            reset = trained.reset

            def act(self, moment: Moment) -> np.ndarray:
                return failing.act(
                    moment.readings, lambda x: trained.act(moment._replace(readings=x))
                )

        return run(plant, Faulty(), write_script(plant, seed)).outputs / plant.span

    return Rig(trained.controller, outputs, 3 * plant.hold)


def hoist_rig() -> Rig:
    hoist = runpy.run_path(str(Path(__file__).parents[2] / "examples/hoist.py"))
    with tempfile.TemporaryDirectory() as folder:
        hoist["write_logs"](folder)
        logs = aidif.load_logs(f"{folder}/*", actions="winch")
    goal = aidif.target("height", 1.0, tolerance=0.01)
    controller = aidif.train(logs, goal, limits={"winch": (-1, 1)}, progress=False)
    controller.fallback = [0.0]

    def outputs(failing: Failing, seed: int) -> np.ndarray:
        machine, heights = hoist["Hoist"](), []
        controller.reset(seed)
        readings, _ = machine.reset(seed=seed)
        for _ in range(hoist["STEPS"]):
            readings, *_ = machine.step(failing.act(readings, controller.act))
            heights.append(machine.state[:1])
        return np.array(heights) / 0.8

    return Rig(controller, outputs, hoist["STEPS"] - 50)


def cases(rig: Rig, seeds: range) -> Iterator[tuple[bool | None, float]]:
    """Whether each fault was named in time, and how much further than the fallback it drove."""
    for seed in seeds:
        onset = int(np.random.default_rng(seed).integers(10, rig.steps))
        sound = [Failing(rig.controller, 0, "", step) for step in (onset, 10**9)]
        fair = np.vstack([rig.outputs(each, seed)[onset:] for each in sound])
        for channel, kind in product(range(len(rig.controller.observation_names)), KINDS):
            failing = Failing(rig.controller, channel, kind, onset)
            outputs = rig.outputs(failing, seed)[onset:]
            yield failing.in_time, abs(outputs - outputs.clip(fair.min(0), fair.max(0))).max()


def main(
    *plants: str, runs: int = 6, first_seed: int = TEST_SEEDS.start, models: Path | None = None
) -> None:
    """Stick each reading in turn at its last value, at zero, and ten logged ranges off.

    A reading matters once it is wrong by 5% of its logged range. The last column is how far
    the plant then went beyond all that it reaches with sound sensors, or under the fallback action.

    Parameters
    ----------
    plants
        By default, all of the catalogue, and the tutorial's hoist.
    models
        The folder that `python -m benchmarks.plants --models` filled. Otherwise they are trained.
    """
    rows = []
    for name in plants or [*(plant.name for plant in choose_plants([])), "hoist"]:
        rig = hoist_rig() if name == "hoist" else plant_rig(choose_plants([name])[0], models)
        caught, further = zip(*cases(rig, range(first_seed, first_seed + runs)), strict=True)
        worst = f"{100 * max(further):.1f}" if name in (*_STABLE, "hoist") else "not stable"
        rows.append([name, len(caught) - caught.count(None), caught.count(True), worst])
    rows.append(["All", *(sum(row[column] for row in rows) for column in (1, 2)), ""])
    headings = "Faults that matter", f"Named within {_IN_TIME} steps", "Worst excess, % of span"
    print(markdown(["Plant", *headings], rows))


if __name__ == "__main__":
    cyclopts.run(main)
