"""From logs to a calibrated world."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from aidif.belief.calibration import Calibration, Misfit, calibrate
from aidif.config import TrainingConfig
from aidif.errors import AidifError
from aidif.logs.episodes import Episode, Logs
from aidif.machine import Machine
from aidif.model import Architecture, World, new_dynamics
from aidif.networks.scaling import Affine, Scaling
from aidif.training import sensing
from aidif.training.budget import Budget, default_discount
from aidif.training.dataset import Dataset, make_dataset, measure_scaling
from aidif.training.discovery import discover, fit_encoder
from aidif.training.dynamics import Network, fit_dynamics
from aidif.training.labels import label
from aidif.training.loop import Trainer
from aidif.training.split import FEWEST_TRANSITIONS, hold_out

_CALIBRATION_STEPS = 10_000


class Fitted(NamedTuple):
    world: World
    data: Dataset
    held_out: Dataset


def train_world(
    trainer: Trainer,
    logs: Logs,
    config: TrainingConfig,
    key: PRNGKeyArray,
    action_scaling: Affine | None = None,
    least_history: int = 1,
) -> Fitted:
    if logs.regime_names and any(episode.regimes is None for episode in logs.episodes):
        raise AidifError("some logs have a regime name and some have none; name all, or none")
    budget, keys = Budget.for_logs(logs, config), jax.random.split(key, 4)
    scaling = measure_scaling(logs.episodes, sensing.HISTORIES[-1])
    scaling = replace(scaling, action=action_scaling or scaling.action)
    data, held_out = datasets(hold_out(logs), scaling)

    count = len(logs.regime_names) or 1
    found = sensing.probe(trainer, data, held_out, count, budget.sensing, keys[0])
    scaling = replace(scaling, history=max(config.history or found.history, least_history))
    data, held_out = replace(data, scaling=scaling), replace(held_out, scaling=scaling)

    names, encoder = logs.regime_names, None
    if not names:
        decoder = discover(trainer, data, config.codes, budget.discovery, keys[1])
        data, held_out, count = _label_both(decoder, data, held_out)
        names = tuple(f"regime_{index}" for index in range(count))
        encoder = fit_encoder(trainer, data, count, budget.encoder, keys[2])

    machine = Machine(
        logs.observation_names,
        logs.action_names,
        names,
        logs.sample_period,
        tuple(logs.units.items()),
    )
    architecture = Architecture(
        scaling.history,
        budget.width,
        budget.depth,
        config.horizon,
        config.discount or default_discount(scaling),
        bool(encoder),
    )
    start = new_dynamics(scaling, architecture, count, keys[3])
    network = fit_dynamics(trainer, "dynamics", start, data, held_out, budget.dynamics, keys[3])
    blank = Calibration.neutral(scaling.observations, count)
    noise = jnp.float32(found.sensor_variance)
    world = World(
        machine, architecture, scaling, *network, noise, jnp.zeros_like(noise), blank, encoder
    )
    return Fitted(calibrated(world, held_out), data, held_out)


def datasets(split: Sequence[Sequence[Episode]], scaling: Scaling) -> tuple[Dataset, Dataset]:
    return make_dataset(split[0], scaling), make_dataset(split[1], scaling)


def regime_counts(data: Dataset, regimes: int) -> np.ndarray:
    return np.bincount(np.asarray(data.regimes)[np.asarray(data.remaining) > 0], minlength=regimes)


def regime_streams(data: Dataset, regimes: int) -> Int[np.ndarray, "regime steps"]:
    """Each regime's rows in order, cut or repeated to one length."""
    labels, remaining = np.asarray(data.regimes), np.asarray(data.remaining)
    rows = [np.flatnonzero((labels == regime) & (remaining > 0)) for regime in range(regimes)]
    steps = min(max(map(len, rows)), _CALIBRATION_STEPS)
    return np.stack([np.resize(own, steps) for own in rows])


def calibrated(
    world: World, held_out: Dataset, shares: Array | None = None, warmest: float = 1.0
) -> World:
    """Calibrate the filter, and check the sensor noise: no prediction is surer than a sensor."""
    streams = regime_streams(held_out, len(world.embeddings))
    world = replace(world, usual_variance=jnp.zeros_like(world.usual_variance))
    variance = _misfits(world, held_out, streams)[1]
    least, usual = np.quantile(variance, [0.05, 0.5], axis=(0, 1)).astype(np.float32)
    noise = np.asarray(world.sensor_variance)
    noise = np.minimum(noise, least) * (noise < 1.5 * least)
    world = replace(world, sensor_variance=jnp.asarray(noise), usual_variance=jnp.asarray(usual))
    counts = regime_counts(held_out, len(streams))
    shares = jnp.float32(counts / counts.sum()) if shares is None else shares
    misfits = _misfits(world, held_out, streams)[0]
    return replace(
        world, calibration=calibrate(misfits, world.scaling.observations, shares, warmest)
    )


@jax.jit
def _misfits(world: World, data: Dataset, rows: Array) -> tuple[Misfit, Array]:
    def check(row: Array) -> tuple[Misfit, Array]:
        step = data.transitions(row)
        prediction, misfits = world.misfits(step.state, step.action, step.observation)
        return misfits, prediction.variance[step.regime]

    return jax.lax.map(jax.vmap(check), rows)


def _label_both(decoder: Network, data: Dataset, held_out: Dataset) -> tuple[Dataset, Dataset, int]:
    """Label with the discovered codes, less any too rare in either set to be calibrated."""
    dynamics, embeddings = decoder
    while True:
        network, count = (dynamics, embeddings), len(embeddings)
        sets = [each.relabelled(label(network, each)) for each in (data, held_out)]
        fewest = np.minimum(*(regime_counts(each, count) for each in sets))
        if count == 1 or fewest.min() >= FEWEST_TRANSITIONS:
            return sets[0], sets[1], count
        embeddings = jnp.delete(embeddings, fewest.argmin(), axis=0)
