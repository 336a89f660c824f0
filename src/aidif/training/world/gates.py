"""Fitting the small network that takes up what the linear dynamics leave."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.linalg import solve_triangular

from aidif.data.scaling import Scaling
from aidif.model.dataset import Dataset
from aidif.model.networks.linear import Gates
from aidif.training.learner import Learner, adam
from aidif.training.loop import Metrics, Trainer
from aidif.training.world.moments import Moments, Sample, table

UNITS = 12
_ROWS, _DECAY = 16_000, 1e-4
_ANCHORS, _SHIFT, _ANCHORING = 2_000, 0.2, 0.25
"""Imagined rows, their shift in half-ranges, and their weight against the logs. Logs that do show
such shifts outweigh them. With much less weight, the effect of a push can still change sign."""


def fit_gates(
    trainer: Trainer,
    data: Dataset,
    sample: Sample,
    noise: Float[np.ndarray, "channel channel"],
    delays: list[int],
    steps: int,
    key: PRNGKeyArray,
) -> Gates:
    """The first fold is left out. Whatever a linear model could absorb is projected out."""
    present = np.unique(sample.regimes)
    own = [sample.rows[(sample.regimes == regime) & (sample.folds > 0)] for regime in present]
    length, channels = min(max(map(len, own)), _ROWS // len(own)), len(noise)
    tables = np.stack(
        [table(data, np.resize(rows[:: 1 + len(rows) // (length + 1)], length)) for rows in own]
    )
    inputs, changes = tables[..., :-channels], tables[..., -channels:]
    summary = _summary(data.scaling, delays, inputs.shape[-1])
    summary[0] -= (inputs @ summary).mean((0, 1))
    summary /= np.maximum((inputs @ summary).std((0, 1)), 1e-3)
    summary = np.hstack([summary, np.eye(len(summary), 1)])
    roots = np.linalg.cholesky(inputs.swapaxes(1, 2) @ inputs + 1e-3 * np.eye(len(summary)))
    linear = np.stack(
        [solve_triangular(r, x.T, lower=True) for r, x in zip(roots, inputs, strict=True)]
    )
    errors = changes @ np.linalg.inv(np.linalg.cholesky(noise)).T
    errors -= linear.swapaxes(1, 2) @ (linear @ errors)

    def update(learner: Learner, arrays: tuple, key: PRNGKeyArray) -> tuple[Learner, Metrics]:
        summaries, linear, errors = arrays

        def loss(network: tuple[Gates, Array, Array]) -> tuple[Array, Metrics]:
            gates, shared, apart = network
            left = errors - gates(summaries) @ (shared + 0.3 * apart)
            value = ((left**2).sum() - ((linear @ left) ** 2).sum()) / left.size
            size = sum((leaf**2).sum() for leaf in jax.tree.leaves(network))
            return value + _DECAY * size, {"loss": value}

        return learner.descend(loss)

    size, random = summary.shape[1], np.random.default_rng(np.asarray(jax.random.key_data(key)))
    first = Gates(jnp.float32(random.normal(0, 0.5 / size**0.5, (size, 2 * UNITS))))
    heads = np.zeros((1 + len(own), UNITS, channels), np.float32)
    start = Learner.start((first, heads[0], heads[1:]), adam(0.03, steps))
    arrays = tuple(jnp.float32(x) for x in (inputs @ summary, linear, errors))
    gates = trainer.fit("dynamics", update, start, arrays, steps, key).network[0]
    return Gates(jnp.float32(summary @ np.asarray(gates.weight)))


def anchored(
    moments: Moments,
    data: Dataset,
    sample: Sample,
    gates: Gates,
    plain: Float[np.ndarray, "regime inputs channel"],
) -> Moments:
    """Add a belief that a lasting shift of an action does what the linear fit says it does.

    Under feedback the logs never show one, and the network is free to make up any answer. Yet it
    is just how a controller meets a steady push.
    """
    scaling, sums, random = data.scaling, moments.sums.copy(), np.random.default_rng(0)
    width, size = scaling.actions + scaling.observations, plain.shape[1]
    slots = np.zeros((scaling.actions, size))
    slots[:, 1 : 1 + scaling.history * width] = np.tile(
        np.eye(scaling.actions, width), scaling.history
    )
    for regime in np.unique(sample.regimes):
        own = sample.rows[sample.regimes == regime]
        inputs = table(data, own[:: 1 + len(own) // _ANCHORS])[:, :size]
        shifts = random.normal(0, _SHIFT, (len(inputs), scaling.actions)) @ slots
        units = np.asarray(gates(jnp.float32(inputs + shifts)) - gates(jnp.float32(inputs)))
        rows = np.hstack([shifts, units, shifts @ plain[regime]])
        sums[regime] += _ANCHORING * len(own) / len(rows) / sums.shape[1] * rows.T @ rows
    return moments._replace(sums=sums)


def _summary(
    scaling: Scaling, delays: list[int], inputs: int
) -> Float[np.ndarray, "inputs summary"]:
    """Each channel's level now, and its means over the 2 and the 4 steps before.

    An action's steps count from its delay.
    """
    history, actions = scaling.history, scaling.actions
    lags = np.eye(inputs)[1 : 1 + history * (actions + scaling.observations)]
    lags = lags.reshape(history, -1, inputs)
    lags[1:, actions:] *= -np.asarray(scaling.change)[:, None]
    lags[:, actions:] = lags[:, actions:].cumsum(0)
    rows = [
        lags[delay + start : delay + stop, channel].mean(0)
        for channel, delay in enumerate(delays + [0] * scaling.observations)
        for start, stop in pairwise((0, 1, 3, 7))
        if delay + start < history
    ]
    return np.vstack([*rows, np.eye(inputs)[1 + lags[..., 0].size :]]).T
