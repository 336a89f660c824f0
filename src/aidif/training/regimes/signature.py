"""Giving a monitor a signature, if its dynamics cannot tell the regimes apart."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from aidif.belief.calibration import Misfit, best_likelihood, calibrate
from aidif.config import BeliefConfig
from aidif.model.dataset import Dataset
from aidif.model.networks.signature import EMPHASIS, Signature
from aidif.model.world import World, new_signature
from aidif.training.learner import Learner, adam
from aidif.training.loop import Metrics, Trainer
from aidif.training.world.fitting import CALIBRATION_STEPS, as_streams
from aidif.training.world.moments import Sample

HISTORY = 8
"""Steps that a signature should see: enough for the size and the pitch of a vibration."""
_BATCH = 128
_BLUR = 0.03
"""Noise on the inputs, as a share of their spread. Without it a network learns runs by heart."""
_DWELL = round(1 / BeliefConfig().hazard)
"""The weight is chosen for switches as frequent as the belief expects at first."""
_FAINT = 0.2
"""A calibrated temperature below this says that the dynamics' evidence is mostly noise."""


def with_signature(
    trainer: Trainer,
    world: World,
    data: Dataset,
    misfit: Misfit,
    steps: int,
    key: PRNGKeyArray,
) -> World:
    """`misfit` holds streams of the dynamics' held-out errors, as `calibrate` takes them.

    Steps from the same stretch would flatter a signature. So each half of a regime's logs is
    judged by a signature of the other half, and that sets the weight, which may be nothing.
    """
    count, calibration = len(world.embeddings), world.calibration
    if count == 1 or calibration.temperature > _FAINT:
        return world
    sample = Sample.of(data.with_history(1), CALIBRATION_STEPS * count)
    own = [sample.rows[sample.regimes == regime] for regime in range(count)]
    halves = [as_streams([np.array_split(rows, 2)[half] for rows in own]) for half in (0, 1)]
    length, votes = int(np.median([len(rows) // 2 for rows in own])), []
    for half, rows in enumerate(halves):
        part = _fitted(trainer, f"signature {half + 1} of 3", data, rows, steps // 2, key)
        votes.append(part.evidence(_recent(data, halves[1 - half][:, :length])))
    misfit = jax.tree.map(lambda x: x[:, np.arange(2 * length) % x.shape[1]], misfit)
    joined = misfit._replace(log_volume=misfit.log_volume - jnp.hstack(votes))
    likelihood = best_likelihood(calibration, joined, 1 / EMPHASIS, _DWELL)
    if likelihood.loss >= best_likelihood(calibration, misfit, 1.0, _DWELL).loss:
        return world
    return replace(
        world,
        signature=_fitted(trainer, "signature 3 of 3", data, as_streams(own), steps, key),
        architecture=replace(world.architecture, has_signature=True),
        calibration=calibrate(joined, calibration.channels, calibration.shares, likelihood),
    )


def _fitted(
    trainer: Trainer,
    stage: str,
    data: Dataset,
    streams: Int[np.ndarray, "regime steps"],
    steps: int,
    key: PRNGKeyArray,
) -> Signature:
    count, length = streams.shape

    def update(learner: Learner, recent: Array, key: PRNGKeyArray) -> tuple[Learner, Metrics]:
        draw_key, noise_key = jax.random.split(key)
        regimes, places = jnp.divmod(
            jax.random.randint(draw_key, (_BATCH,), 0, streams.size), length
        )
        blurred = recent[regimes, places] + _BLUR * jax.random.normal(
            noise_key, (_BATCH, recent.shape[-1])
        )

        def loss(signature: Signature) -> tuple[Array, Metrics]:
            value = -signature(blurred)[jnp.arange(_BATCH), regimes].mean()
            return value, {"loss": value}

        return learner.descend(loss)

    start = Learner.start(new_signature(data.scaling, count, key), adam(3e-3, steps, 0.1))
    return trainer.fit(stage, update, start, _recent(data, streams), steps, key).network


@jax.jit
def _recent(data: Dataset, rows: Array) -> Float[Array, "regime steps recent"]:
    batch = data.transitions(rows)
    return data.scaling.recent(batch.state, batch.action, batch.observation)
