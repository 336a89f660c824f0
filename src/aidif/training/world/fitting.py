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
from aidif.data.episodes import Episode, Logs
from aidif.data.machine import Machine
from aidif.data.recording import numbered
from aidif.data.scaling import Affine, Scaling
from aidif.model.dataset import Dataset, make_dataset, measure_scaling
from aidif.model.world import Architecture, World, new_dynamics
from aidif.training.budget import Budget, default_discount
from aidif.training.loop import Trainer
from aidif.training.regimes.discovery import discover, fit_encoder
from aidif.training.regimes.unlabelled import label_both, merged
from aidif.training.split import hold_out
from aidif.training.world import sensing
from aidif.training.world.dynamics import fit_dynamics
from aidif.training.world.sensors import fit_sensor_filter
from aidif.training.world.survey import Survey

CALIBRATION_STEPS = 10_000
_HORIZON = 15
"""The paper's."""


class Fitted(NamedTuple):
    world: World
    data: Dataset
    held_out: Dataset
    survey: Survey | None = None
    """If training has already made one."""


def train_world(
    trainer: Trainer,
    logs: Logs,
    config: TrainingConfig,
    key: PRNGKeyArray,
    action_scaling: Affine | None = None,
    least_history: int = 1,
    filter_sensors: bool = False,
) -> Fitted:
    budget, keys = Budget.for_logs(logs, config), jax.random.split(key, 4)
    scaling = measure_scaling(logs, sensing.HISTORIES[-1])
    scaling = replace(scaling, action=action_scaling or scaling.action)
    data, held_out = datasets(hold_out(logs), scaling)

    count = len(logs.regime_names) or 1
    found = sensing.probe(trainer, data, held_out, count, budget.sensing, keys[0])
    scaling = replace(scaling, history=max(config.history or found.history, least_history))
    sensors = None
    if filter_sensors and not scaling.turns:
        sensors = fit_sensor_filter(trainer, data, found.sensor_variance, budget.sensors, keys[0])
    data, held_out = (replace(d, scaling=scaling).filtered(sensors) for d in (data, held_out))

    names, encoder = logs.regime_names, None
    if not names:
        decoder = discover(trainer, data, config.codes, budget.discovery, keys[1])
        data, held_out, count = label_both(decoder, data, held_out)

    architecture = Architecture(
        scaling.history,
        budget.width,
        budget.depth,
        config.horizon or _HORIZON,
        config.discount or default_discount(scaling),
        has_encoder=config.encoder and not names,
        has_sensor_filter=sensors is not None,
        late_actions=found.late_actions and scaling.history > 1,
    )
    start = new_dynamics(scaling, architecture, count, keys[3])
    network = fit_dynamics(trainer, "dynamics", start, data, held_out, budget.dynamics, keys[3])
    if not names:
        network, data, held_out = merged(trainer, network, data, held_out, budget, keys[1])
        count = len(network[1])
        names = numbered("regime", count)
    if architecture.has_encoder:
        encoder = fit_encoder(trainer, data, count, budget.encoder, keys[2])

    machine = replace(Machine.of(logs), regime_names=names)
    blank = Calibration.neutral(int(scaling.predicted.sum()), count)
    variances = jnp.float32(found.sensor_variance), jnp.zeros(scaling.observations)
    world = World(
        machine, architecture, scaling, *network, *variances, blank, encoder, None, sensors
    )
    return Fitted(calibrated(world, held_out), data, held_out)


def datasets(split: Sequence[Sequence[Episode]], scaling: Scaling) -> tuple[Dataset, Dataset]:
    return make_dataset(split[0], scaling), make_dataset(split[1], scaling)


def regime_streams(data: Dataset, regimes: int) -> Int[np.ndarray, "regime steps"]:
    labels, remaining = np.asarray(data.regimes), np.asarray(data.remaining)
    return as_streams([np.flatnonzero((labels == z) & (remaining > 0)) for z in range(regimes)])


def as_streams(rows: Sequence[np.ndarray]) -> Int[np.ndarray, "regime steps"]:
    """Each regime's rows in order, cut or repeated to one length."""
    steps = min(max(map(len, rows)), CALIBRATION_STEPS)
    return np.stack([np.resize(own, steps) for own in rows])


def calibrated(world: World, held_out: Dataset, shares: Array | None = None) -> World:
    """Calibrate the filter, and check the sensor noise: no prediction is surer than a sensor."""
    streams = regime_streams(held_out, len(world.embeddings))
    variance = _variances(world, held_out, streams)
    least, usual = np.quantile(variance, [0.05, 0.5], axis=(0, 1)).astype(np.float32)
    noise = np.asarray(world.sensor_variance)
    noise = np.minimum(noise, least) * (noise < 1.5 * least)
    world = replace(world, sensor_variance=jnp.asarray(noise), usual_variance=jnp.asarray(usual))
    counts = held_out.regime_counts(len(streams))
    shares = jnp.float32(counts / counts.sum()) if shares is None else shares
    misfits = _misfits(world, held_out, streams)
    return replace(world, calibration=calibrate(misfits, world.calibration.channels, shares))


@jax.jit
def _variances(world: World, data: Dataset, rows: Array) -> Array:
    steps = data.transitions(rows)
    return world.predict(steps.state, steps.action, world.embeddings[steps.regime])[0].variance


@jax.jit
def _misfits(world: World, data: Dataset, rows: Array) -> Misfit:
    def check(row: Array) -> Misfit:
        step = data.transitions(row)
        return world.misfits(step.state, step.action, step.observation, step.age)[1]

    return jax.lax.map(jax.vmap(check), rows)
