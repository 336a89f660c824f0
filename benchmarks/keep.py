"""A bound on pitch at a free controller's 85th percentile: how often it breaks, and its cost.

python benchmarks/keep.py FREE_MODEL 'logs/*'
"""

import sys
from functools import partial

import numpy as np

import aidif
from aidif.sim.bodies import HALFCHEETAH, PROTOCOL_STEPS
from aidif.sim.shifted import make_env


def run(controller: aidif.Controller, **options: int) -> tuple[aidif.Evaluation, np.ndarray]:
    env = partial(make_env, HALFCHEETAH, HALFCHEETAH.protocol())
    result = aidif.evaluate(controller, env, steps=PROTOCOL_STEPS, **options)
    readings = np.array([trial.observations[1:] for trial in result.trials])
    return result, readings[..., controller.observation_names.index("pitch")]


def main(model: str, logs: str) -> None:
    free = aidif.load(model)
    bound = float(np.quantile(run(free, seed=0)[1], 0.85))
    goal = aidif.reward() + aidif.keep("pitch", high=bound, probability=0.99)
    bounded = aidif.train(aidif.load_logs(logs), goal)
    print(f"The bound is {bound:.3f} rad.")
    for name, controller in (("Free", free), ("With `keep`", bounded)):
        result, pitch = run(controller)
        print(
            f"| {name} | {np.mean(pitch > bound):.2%} | {result.total} | "
            f"{result.failures:.0%} fail | {result.nose_landings:.0%} land on the nose |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
