"""Goals that HalfCheetah's model was not trained for, given with `set_goal`.

python benchmarks/goals.py [halfcheetah] [--episodes 300] [--seed 10000]
"""

from functools import partial

import cyclopts
import numpy as np

import aidif
from aidif._util.intervals import estimate
from aidif.sim.bodies import HALFCHEETAH, PROTOCOL_STEPS
from aidif.sim.evaluation import FIRST_SEED
from aidif.sim.shifted import make_env

SPEED, SETTLING = "forward_velocity", 50
SPEEDS = ((2, {}), (4, {}), (6, {}), (1.5, HALFCHEETAH.protocol()))


def main(model: str = "halfcheetah", *, episodes: int = 300, seed: int = FIRST_SEED) -> None:
    """Hold four speeds, and then bound the pitch at the free controller's 85th percentile.

    A speed is the mean after 50 steps. The bound is measured on the tuning seeds.
    """
    controller = aidif.load(model)

    def run(schedule: dict, episodes: int = episodes, seed: int = seed) -> aidif.Evaluation:
        env = partial(make_env, HALFCHEETAH, schedule)
        return aidif.evaluate(controller, env, episodes, steps=PROTOCOL_STEPS, seed=seed)

    def channel(result: aidif.Evaluation, name: str) -> np.ndarray:
        readings = np.array([trial.observations[1:] for trial in result.trials])
        return readings[..., controller.observation_names.index(name)]

    def row(result: aidif.Evaluation, *cells: object) -> None:
        ends = f"{result.failures:.1%} fail", f"{result.latency['p50']:.2f} ms"
        print("|", " | ".join(map(str, (*cells, *ends))), "|", flush=True)

    bound = float(np.quantile(channel(run(HALFCHEETAH.protocol(), 100, 0), "pitch"), 0.85))
    for goal in (aidif.reward(), aidif.reward() + aidif.keep("pitch", high=bound)):
        controller.set_goal(goal)
        result = run(HALFCHEETAH.protocol())
        broken = f"pitch over {bound:.3f} on {np.mean(channel(result, 'pitch') > bound):.1%}"
        row(result, "With the bound" if goal.keeps else "Free", broken, result.total)
    for speed, schedule in SPEEDS:
        controller.set_goal(aidif.target(SPEED, speed))
        result = run(schedule)
        held = estimate(channel(result, SPEED)[:, SETTLING:].mean(1))
        row(result, f"{speed} m/s{' through the switch' * bool(schedule)}", held)


if __name__ == "__main__":
    cyclopts.run(main)
