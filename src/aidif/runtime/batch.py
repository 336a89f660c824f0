"""Many episodes of one controller, stepped in one call."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from aidif.agent import perception
from aidif.errors import AidifError
from aidif.runtime.targets import held

if TYPE_CHECKING:
    from aidif.runtime.controller import Controller


def seeded(seed: int | None) -> tuple[np.random.Generator, Any]:
    """A generator, and the seed that makes it again."""
    try:
        entropy = np.random.SeedSequence(seed).entropy
    except (TypeError, ValueError):
        raise AidifError(f"a seed is None or a whole number from 0 up, got {seed!r:.80}") from None
    return np.random.default_rng(entropy), entropy


class Batch:
    """Independent episodes of one controller."""

    def __init__(self, controller: "Controller", seeds: Sequence[int | None]) -> None:
        self._controller = controller
        self._randoms = [seeded(seed)[0] for seed in seeds]
        self._states = np.zeros((len(seeds), controller.packing.size), np.float32)
        self._ages = np.zeros(len(seeds), int)
        self._schedule = controller._targets.version
        self._inputs: tuple[np.ndarray, ...] = ()

    def __len__(self) -> int:
        return len(self._randoms)

    def restart(self, row: int, seed: int | None) -> None:
        self._randoms[row], self._states[row] = seeded(seed)[0], 0
        self._ages[row] = 0

    def act(
        self,
        observations: ArrayLike,
        applied: ArrayLike | None = None,
        disturbances: ArrayLike | None = None,
    ) -> Float[np.ndarray, "episode action"]:
        """Each episode follows a sequence of targets from its start, or from when it was set."""
        owner, rows = self._controller, (len(self),)
        observations = owner._checked(observations, "observation", rows)
        applied = np.tile(owner._unsaid, (*rows, 1)) if applied is None else applied
        noise = np.stack([r.standard_normal(owner.noise_shape, np.float32) for r in self._randoms])
        if self._schedule is not owner._targets.version:
            self._schedule, self._ages[:] = owner._targets.version, 0
        coming = held(owner._disturbances(disturbances, rows), owner.preview + 1)
        targets = np.stack([owner._targets.coming(owner.preview, age) for age in self._ages])
        applied, fallback = owner._checked(applied, "action", rows), owner._or_any(owner.fallback)
        fallbacks = np.tile(fallback, (*rows, 1))
        self._inputs = observations, applied, coming, targets, fallbacks, noise
        self._states = np.array(owner._step_many(self._states, *self._inputs))
        self._ages += 1
        return owner._actions(self._states, self._inputs, owner.fallback)

    def latest(self, row: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """One episode's packed state, and the inputs that led to it."""
        return self._states[row], tuple(each[row] for each in self._inputs)

    @property
    def plans(self) -> Float[np.ndarray, "episode horizon action"]:
        return self._states[:, self._controller._slots.plan]

    @property
    def percept(self) -> perception.Percept:
        return self._controller.packing.unpack(self._states).percept
