"""Returns in shifts that no log holds: by default, without adaptation, and of the actor alone.

python benchmarks/unseen.py halfcheetah ['logs/*']

The last column is how soon `unknown` rises.
Given logs, it also trains AIDIF and the RMA-style baseline on them.
"""

import sys
from functools import partial

import jax
import numpy as np

import aidif
from aidif._util.intervals import estimate
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env
from aidif.study.baseline import scaled_logs
from aidif.study.references import ActorAlone
from aidif.study.rma import RmaConfig, train_rma
from aidif.training.loop import Trainer

START, STOP = 100, 200
DEAD = "first_actuator=0"
NAMES = "gravity=2", "gravity=3", "gravity=7", DEAD, "torso_mass=1.5", "slope=10", "damping=2"
RAMP = {START + i: f"gravity={1 + (i + 1) / 25}" for i in range(STOP - START)}
SHIFTS = {name: {START: name} for name in NAMES} | {"gravity from 1 to 5": RAMP}


def run(controller: object, schedule: dict[int, str]) -> aidif.Evaluation:
    return aidif.evaluate(controller, partial(make_env, HALFCHEETAH, schedule), steps=STOP)


def unknown(result: aidif.Evaluation) -> np.ndarray:
    return np.array([trial.percepts.unknown for trial in result.trials])


def main(model: str, source: str | None = None) -> None:
    controllers = [aidif.load(model), aidif.load(model, belief=aidif.BeliefConfig(adapt=False))]
    controllers.append(ActorAlone(controllers[0].model))
    if source:
        logs = aidif.load_logs(source)
        rma = train_rma(Trainer(), scaled_logs(logs), RmaConfig(), jax.random.key(0))
        controllers += [aidif.train(logs), rma]
    totals = 0
    for name, schedule in SHIFTS.items():
        results = [run(controller, schedule) for controller in controllers]
        totals += np.array([result.returns(START) for result in results])
        raised = unknown(results[0])[:, START : START + 10].any(1).mean()
        cells = (f"{estimate(r.returns(START))}, {r.failures:.0%} fail" for r in results)
        print("|", " | ".join([name, *cells, f"{raised:.0%}"]), "|")
    print("|", " | ".join(["Sum", *(str(estimate(total)) for total in totals)]), "| |")
    for regime in HALFCHEETAH.regimes:
        share = unknown(run(controllers[0], {START: regime}))[:, START:].mean()
        print(f"unknown on {share:.2%} of steps in {regime}")


if __name__ == "__main__":
    main(*sys.argv[1:])
