"""The monitor: the controller's belief alone, for a live stream or a whole log."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Int
from numpy.typing import ArrayLike

from aidif._util.arrays import select
from aidif._util.cache import compiled
from aidif._util.files import PathLike
from aidif._util.numerics import on_cpu
from aidif._util.packing import Packing
from aidif.agent import perception
from aidif.agent.perception import Inference, Percept
from aidif.config import BeliefConfig
from aidif.data.episodes import MISSING_VALUES, TIME_GAP, Episode, Logs
from aidif.errors import AidifError
from aidif.model.dataset import Dataset, make_dataset
from aidif.model.file import write_model
from aidif.model.world import World
from aidif.runtime.observer import Observer
from aidif.runtime.reports import Report

_BLOCK = 512


class Scan(NamedTuple):
    """An episode, and what was believed after each of its transitions."""

    episode: Episode
    percepts: Percept


class Monitor(Observer):
    """Made by `aidif.train_monitor` or `aidif.load_monitor`."""

    def __init__(self, world: World, belief: BeliefConfig | None = None) -> None:
        super().__init__(world, belief or BeliefConfig())
        first = compiled(partial(_init, world, self.belief_config), None)()
        self._packing = Packing(first)
        self._first, self._slots = self._packing.pack(first, np), self._packing.positions()
        self._update: Callable[..., Array] | None = None
        self._scan_block = jax.jit(partial(_scan_block, world, self.belief_config))
        self.reset()

    def reset(self) -> None:
        """Forget everything, as for a new run of the machine."""
        self._state = self._first

    def skip(self) -> None:
        """Say that readings were lost. The next one follows no transition; the belief stays."""
        self._state = self._state.copy()
        self._state[self._slots[0].age] = 0

    def update(
        self,
        observation: ArrayLike,
        last_action: ArrayLike | None = None,
        disturbances: ArrayLike | None = None,
    ) -> Report:
        """Take in an observation and the action that led to it: None on the first call.

        `disturbances` are those measured with the observation, if the logs had any.
        """
        if last_action is None:
            if self._state[self._slots[0].age] and self.action_names:
                raise AidifError("last_action may be None only after reset() or skip()")
            last_action = np.zeros(len(self.action_names))
        observation = self._readings(observation, disturbances)
        action = self._checked(last_action, "action")
        arguments = self._state, observation, action
        self._update = self._update or compiled(self._step, None, *arguments, wide=True)
        self._state = np.asarray(self._update(*arguments))
        percept = Percept(*(self._state[slot] for slot in self._slots[1]))
        fault = self._wild_reading(observation) if percept.fault else None
        return Report(self.world.machine, percept, fault)

    @on_cpu()
    def scan(self, logs: Logs) -> list[Scan]:
        """What `update` would report on each episode, far faster.

        The belief starts afresh at each episode, unless only a gap or a hole precedes it.
        """
        self.world.machine.check_logs(logs)
        scaling, inference, blocks = (
            self.world.scaling,
            self._packing.unpack(self._first)[0].inference,
            [],
        )
        data = make_dataset([replace(e, regimes=None) for e in logs.episodes], scaling)
        sane = data.observations.clip(-perception.WILDEST, perception.WILDEST)
        data = replace(data, observations=sane).filtered(self.world.sensor_filter)
        firsts = np.cumsum([0] + [len(episode) + 1 for episode in logs.episodes])
        rows = np.flatnonzero(np.asarray(data.remaining) > 0)
        afresh = np.isin(rows, firsts[:-1][~_resumed(logs)])
        for start in range(0, len(rows), _BLOCK):
            span = np.minimum(np.arange(start, start + _BLOCK), len(rows) - 1)
            inference, percepts = self._scan_block(inference, data, rows[span], afresh[span])
            blocks.append(percepts)
        whole = jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
        ends = np.cumsum([len(episode) for episode in logs.episodes])
        return [
            Scan(episode, Percept(*(field[end - len(episode) : end] for field in whole)))
            for episode, end in zip(logs.episodes, ends, strict=True)
        ]

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        write_model(path, self.world, self.belief_config, overwrite=overwrite)

    def _step(self, state: Array, observation: Array, action: Array) -> Array:
        belief, _ = self._packing.unpack(state)
        return self._packing.pack(
            perception.update(self._centred, self.belief_config, belief, observation, action)
        )


def _init(world: World, config: BeliefConfig) -> tuple[perception.Belief, Percept]:
    belief = perception.init(world, config)
    return belief, perception.blank(world, config, belief.inference)


def _scan_block(
    world: World,
    config: BeliefConfig,
    inference: Inference,
    data: Dataset,
    rows: Int[Array, " block"],
    afresh: Bool[Array, " block"],
) -> tuple[Inference, Percept]:
    """The networks need no belief, so they see the whole block at once."""
    steps, first = data.transitions(rows), perception.init(world, config).inference
    examine = jax.vmap(partial(perception.examine, world, config))

    def step(
        before: Inference, inputs: tuple[perception.Clues, Array]
    ) -> tuple[Inference, Percept]:
        before = select(inputs[1], first, before)
        return perception.infer(world, config, before, inputs[0])

    clues = examine(steps.state, steps.action, steps.observation, steps.age)
    return jax.lax.scan(step, inference, (clues, afresh))


def _resumed(logs: Logs) -> Bool[np.ndarray, " episode"]:
    """Which episodes go on from the one before, after a time gap or missing values."""
    holes = {
        (cut.source, row + 1)
        for cut in logs.cuts
        if cut.cause in (TIME_GAP, MISSING_VALUES)
        for row in cut.rows.tolist()
    }
    later = [
        a.source == b.source and (b.source, b.first_row) in holes
        for a, b in pairwise(logs.episodes)
    ]
    return np.array([False, *later])
