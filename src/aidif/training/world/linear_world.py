"""The steps around identification that regulators and monitors share."""

from dataclasses import replace

import jax

from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.data.machine import Machine
from aidif.data.recording import numbered
from aidif.model.dataset import Dataset
from aidif.model.world import Architecture, World, new_world
from aidif.training.budget import Budget
from aidif.training.loop import Trainer
from aidif.training.regimes.discovery import fit_encoder
from aidif.training.regimes.stretches import find_regimes
from aidif.training.split import FEWEST_TRANSITIONS
from aidif.training.world.gates import UNITS
from aidif.training.world.identification import Identified
from aidif.training.world.survey import Survey, survey

_POOR, _NONLINEAR = 0.2, 0.8
"""A machine is left to the network if linear forecasts miss by this much of its spread, and even a
small network leaves less than this share of their error."""


def with_regimes(data: Dataset, logs: Logs, most: int) -> tuple[Dataset, int, Survey] | None:
    """The data with its labels, their number, and a survey; None if there is too little."""
    count = len(logs.regime_names) or 1
    if data.regime_counts(count).min() < FEWEST_TRANSITIONS or not (found := survey(data, count)):
        return None
    if not logs.regime_names:
        labels = find_regimes(data.with_history(found.window), most)
        data, count = data.relabelled(labels), int(labels.max()) + 1
        found = (count > 1 and survey(data, count)) or found
    return data, count, found


def far_from_linear(best: Identified, plain: Identified) -> bool:
    return plain.error() > _POOR and best.error(plain) < _NONLINEAR


def linear_world(
    trainer: Trainer, found: Identified, logs: Logs, config: TrainingConfig, seed: int, horizon: int
) -> World:
    """With blank dynamics of the right shape, and not yet calibrated."""
    data, count, key = found.data, len(found.dynamics.balance), jax.random.key(seed)
    architecture = Architecture(
        data.scaling.history,
        UNITS,
        int(found.dynamics.gates is not None),
        horizon,
        discount=0.5,
        has_encoder=config.encoder and not logs.regime_names and count > 1,
        dynamics="linear",
        given=data.scaling.given,
    )
    names = logs.regime_names or numbered("regime", count)
    machine = replace(Machine.of(logs), regime_names=names)
    world = replace(new_world(machine, architecture, key), scaling=data.scaling)
    if not architecture.has_encoder:
        return world
    steps = Budget.for_logs(logs, config).encoder
    return replace(world, encoder=fit_encoder(trainer, data, count, steps, key))
