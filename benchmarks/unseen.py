"""Returns in shifts that no log holds, with and without adaptation, and how soon `unknown` rises.

python benchmarks/unseen.py halfcheetah [EARLIER_MODEL]
"""

import sys
from functools import partial

import numpy as np

import aidif
from aidif.intervals import estimate
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env

START, STOP = 100, 200
DEAD = "first_actuator=0"
SHIFTS = {
    name: {START: name} for name in ("gravity=2", "gravity=3", "gravity=7", DEAD, "torso_mass=1.5")
} | {"gravity from 1 to 5": {START + i: f"gravity={1 + (i + 1) / 25}" for i in range(STOP - START)}}


def run(controller: aidif.Controller, schedule: dict[int, str]) -> aidif.Evaluation:
    return aidif.evaluate(controller, partial(make_env, HALFCHEETAH, schedule), steps=STOP)


def unknown(result: aidif.Evaluation) -> np.ndarray:
    return np.array([trial.percepts.unknown for trial in result.trials])


def main(model: str, *others: str) -> None:
    controllers = [aidif.load(model)]
    controllers += [
        aidif.load(m, belief=aidif.BeliefConfig(adapt=False)) for m in others or [model]
    ]
    totals = 0
    for name, schedule in SHIFTS.items():
        results = [run(controller, schedule) for controller in controllers]
        returns = np.array([result.returns(START) for result in results])
        totals += returns
        raised = unknown(results[0])[:, START : START + 10].any(1).mean()
        print("|", " | ".join([name, *(str(estimate(r)) for r in returns), f"{raised:.0%}"]), "|")
    print("|", " | ".join(["Sum", *(str(estimate(total)) for total in totals)]), "| |")
    for regime in HALFCHEETAH.regimes:
        share = unknown(run(controllers[0], {START: regime}))[:, START:].mean()
        print(f"unknown on {share:.2%} of steps in {regime}")


if __name__ == "__main__":
    main(*sys.argv[1:])
