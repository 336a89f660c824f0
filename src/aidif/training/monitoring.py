"""The stages of training a monitor, in order."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from aidif.config import TrainingConfig
from aidif.data.episodes import Logs
from aidif.errors import AidifError
from aidif.model.dataset import make_dataset, measure_scaling
from aidif.training.budget import Budget
from aidif.training.loop import Trainer
from aidif.training.regimes import signature
from aidif.training.split import FEWEST_TRANSITIONS
from aidif.training.world.fitting import Fitted, train_world
from aidif.training.world.gates import UNITS
from aidif.training.world.identification import (
    Identified,
    identify,
    identify_plainly,
    with_blindness,
)
from aidif.training.world.linear_world import far_from_linear, linear_world, with_regimes
from aidif.training.world.norms import Folds, with_norms

_WEIGHTS_PER_CHANNEL = 3 * 2 * UNITS
"""Of the small network beside linear dynamics. Logs with fewer rows than weights go without it."""


def fit_monitor(trainer: Trainer, logs: Logs, config: TrainingConfig, seed: int) -> Fitted:
    """Linear dynamics where they serve, and a network otherwise."""
    key = jax.random.key(seed)
    found = None if config.dynamics == "network" else _identified(trainer, logs, config, seed)
    if found is not None:
        fitted = _linear(trainer, found, logs, config, seed)
        whole, folds = found.data, Folds.linear(fitted.world, found.rivals, found.data, seed)
    elif config.dynamics == "linear":
        raise AidifError(
            f"linear dynamics need {FEWEST_TRANSITIONS} steps of each regime, in runs three times "
            "as long as the history; leave dynamics unset"
        )
    else:
        fitted = train_world(trainer, logs, config, key)
        whole = make_dataset(logs.episodes, fitted.world.scaling)
        folds = Folds.single(fitted.world, fitted.held_out)
    architecture = replace(fitted.world.architecture, watches_only=True)
    world, misfit = with_norms(replace(fitted.world, architecture=architecture), folds)
    if logs.regime_names:
        steps = Budget.for_logs(logs, config).signature
        world = signature.with_signature(trainer, world, whole, misfit, steps, key)
    return fitted._replace(world=world)


def _identified(
    trainer: Trainer, logs: Logs, config: TrainingConfig, seed: int
) -> Identified | None:
    data = make_dataset(logs.episodes, measure_scaling(logs, 2))
    if (surveyed := with_regimes(data, logs, config.codes)) is None:
        return None
    data, count, found = surveyed
    if (config.history or 0) > max(found.room, 2):
        return None
    least = min(signature.HISTORY, found.longest) if len(logs.regime_names) > 1 else 2
    data = data.with_history(max(config.history or max(found.window, least), 2))
    if logs.transitions < _WEIGHTS_PER_CHANNEL * (data.scaling.observations + data.scaling.actions):
        return identify_plainly(data, count, found, seed)
    best, plain = identify(trainer, data, count, found, Budget.for_logs(logs, config).gates, seed)
    return None if far_from_linear(best, plain) and config.dynamics is None else best


def _linear(
    trainer: Trainer, found: Identified, logs: Logs, config: TrainingConfig, seed: int
) -> Fitted:
    found = with_blindness(found, jax.random.key(seed))
    world = replace(
        linear_world(trainer, found, logs, config, seed, horizon=1),
        dynamics=found.checked,
        sensor_variance=jnp.float32(found.survey.noise**2),
    )
    return Fitted(world, found.rest, found.held_out, found.survey)
