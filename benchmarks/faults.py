"""Bad readings: whether any action breaks a limit, and what five lost readings cost.

python benchmarks/faults.py halfcheetah
"""

import sys
from functools import partial
from typing import Any

import gymnasium
import numpy as np

import aidif
from aidif.sim.bodies import HALFCHEETAH, PROTOCOL_STEPS
from aidif.sim.shifted import make_env

WILD = (np.nan, np.inf, -np.inf, 1e38, -1e30, 1e6, 300.0, -30.0)


class Faulty(gymnasium.ObservationWrapper):
    """About once in 30 steps, some channels read a wild value or freeze, for 1 to 30 steps."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.random, self.left = np.random.default_rng([seed, 2]), 0
        return super().reset(seed=seed, options=options)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        if self.left <= 0 and self.random.random() < 1 / 30:
            self.left, value = self.random.integers(1, 31), self.random.choice(WILD)
            self.channels = self.random.random(len(observation)) < self.random.uniform(0.05, 1.2)
            self.values = observation if self.random.random() < 0.25 else value
        self.left -= 1
        return np.where(self.channels, self.values, observation) if self.left >= 0 else observation


class Dropping(gymnasium.ObservationWrapper):
    """Loses five readings in a row, at a random step of each episode."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.since = -np.random.default_rng([seed, 2]).integers(2, PROTOCOL_STEPS - 5)
        return super().reset(seed=seed, options=options)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        self.since += 1
        return observation * (np.nan if 0 <= self.since < 5 else 1)


def main(model: str) -> None:
    controller = aidif.load(model, fallback=np.zeros(6))
    env = partial(make_env, HALFCHEETAH, HALFCHEETAH.protocol())
    for name, make in (("No faults", env), ("Five lost readings", lambda: Dropping(env()))):
        result = aidif.evaluate(controller, make, steps=PROTOCOL_STEPS)
        print(f"{name}: {result.total}, {result.failures:.0%} fail")

    result = aidif.evaluate(controller, lambda: Faulty(env()), 1_000, steps=1_000)
    print(f"Wild and frozen readings: {result.total}, {result.failures:.0%} fail")
    trials = result.trials
    actions, (low, high, *_) = np.array([t.actions for t in trials]), controller.model.skills.limits
    allowed = ((np.asarray(low) <= actions) & (actions <= np.asarray(high))).all(-1)
    faults = np.mean([trial.percepts.fault for trial in trials])
    print(f"{allowed.size:,} steps, {faults:.0%} faulty: {(~allowed).sum()} actions not allowed")


if __name__ == "__main__":
    main(*sys.argv[1:])
