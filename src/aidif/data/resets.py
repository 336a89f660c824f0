"""Finding the resets that nothing flags: steps on which the machine was put somewhere else."""

import numpy as np
from jaxtyping import Bool, Float, Int

from aidif.data.residuals import fit_changes
from aidif.data.splices import join_odds, likely

_SAMPLE = 100_000
_FEWEST_STEPS = 30
_JUMP = 6.0
"""In usual changes of one step, on the channel that moves the most."""
_NEARBY, _ISOLATION = 3, 2.5
_LEAP = 15.0
_HOMECOMING = 0.2
_ROWS_PER_WEIGHT = 10
_LEAST_ODDS = 0.5
_PAIRED = 0.6
"""The correlation at which a channel counts as another's velocity."""
_SLIP, _BREAK = 1.25, 5.0
"""In usual errors: of the positions, and their product with the linear model's."""


def find_resets(
    before: Float[np.ndarray, "step channel"],
    changes: Float[np.ndarray, "step channel"],
    inputs: Float[np.ndarray, "step input"],
    valid: Bool[np.ndarray, " step"],
    starts: Int[np.ndarray, " episode"],
) -> Int[np.ndarray, " reset"]:
    """A reset is a lone jump that returns to where episodes start, or moves most channels far.

    A change of regime does neither: it alters rates, or moves the few channels that sense force.
    An impact is not lone, since it rings. Nor is a jump a reset if the inputs explain it.
    """
    if valid.sum() < _FEWEST_STEPS:
        return np.empty(0, int)
    sample = np.flatnonzero(valid)[:: 1 + valid.sum() // _SAMPLE]
    sizes = _in_usual_sizes(changes, valid, sample)
    errors = _in_usual_sizes(_unexplained(before, changes, inputs, sample), valid, sample)
    moving = (sizes.max(0) > 0).sum()

    steps = _lone(sizes.max(1))
    steps = steps[errors[steps].max(1, initial=0) > _JUMP / 2]
    far = (sizes[steps] > _LEAP).sum(1)
    leaps = (far > 1) & (2 * far > moving)
    spread = before[sample].std(0) + np.finfo(np.float32).tiny
    home = np.median(before[starts], axis=0)
    places = before[steps], before[steps] + changes[steps], before[sample]
    was, now, usually = ((place - home) / spread for place in places)
    nearer = _HOMECOMING * np.minimum(_length(was), 2 * np.median(_length(usually)))
    # One channel may come home alone, as a stroke does, if it does so every time that it jumps.
    jumped, landed = sizes[steps] > _JUMP, np.abs(now) < _HOMECOMING / 2 * np.abs(was)
    strokes = (
        (jumped.sum(0) > 1) & (landed | ~jumped).all(0) & (jumped.sum(0) == (sizes > _JUMP).sum(0))
    )
    found = steps[leaps | (_length(now) < nearer) | (jumped & strokes).any(1)]

    # Between fast states no jump stands out, but positions stop following from velocities.
    if (slips := _slips(before, changes, sample)).shape[1] > 2:
        slipped = _most(slips) * valid
        breaks = _lone(slipped * _most(errors), _BREAK)
        odds = join_odds(before, changes, inputs, valid)
        breaks = breaks[(slipped[breaks] > _SLIP) & (odds[breaks] > _LEAST_ODDS)]
        found = np.unique(np.concatenate([found, breaks, likely(odds)]))
    return found


def _slips(
    before: Float[np.ndarray, "step channel"],
    changes: Float[np.ndarray, "step channel"],
    sample: Int[np.ndarray, " row"],
) -> Float[np.ndarray, "step position"]:
    """How far each position moves beyond what its velocity, before or after the step, allows."""
    wild = np.abs(changes[sample]) > 2 * np.quantile(np.abs(changes[sample]), 0.95, axis=0)
    calm = sample[~wild.any(1)]
    if len(calm) < _FEWEST_STEPS:
        return changes[:, :0]
    moves, means = changes[calm], before[calm] + changes[calm] / 2
    first, second = ((x - x.mean(0)) / (x.std(0) + 1e-20) for x in (moves, means))
    correlations = first.T @ second / len(calm) * (1 - np.eye(before.shape[1]))
    positions = np.flatnonzero(correlations.max(1) > _PAIRED)
    rates = correlations.argmax(1)[positions]
    gains = (moves[:, positions] * means[:, rates]).sum(0) / (means[:, rates] ** 2).sum(0)
    # True pairs share one gain, the sample period. A steady gait makes false ones.
    alike = np.abs(np.log(np.abs(gains[:, None] / gains))) < 0.5
    true = alike[alike.sum(1).argmax()] if len(gains) else []
    positions, rates, gains = positions[true], rates[true], gains[true]
    leeway = gains * changes[:, rates] / 2
    misses = np.abs(changes[:, positions] - gains * before[:, rates] - leeway)
    usual = np.quantile(misses[sample] + 0.1 * np.abs(changes[sample][:, positions]), 0.9, axis=0)
    return (misses - np.abs(leeway)).clip(0) / (usual + 1e-20)


def _most(sizes: Float[np.ndarray, "step channel"]) -> Float[np.ndarray, " step"]:
    """The size that a fifth of the channels reach, and at least two."""
    count = max(2, round(sizes.shape[1] / 5))
    return np.partition(sizes, -count, axis=1)[:, -count]


def _in_usual_sizes(
    values: Float[np.ndarray, "step channel"],
    valid: Bool[np.ndarray, " step"],
    sample: Int[np.ndarray, " row"],
) -> Float[np.ndarray, "step channel"]:
    """Each value as a multiple of its channel's usual one; 0 for channels that seldom move."""
    sizes = np.abs(values)
    sizes[~valid] = 0
    usual = np.quantile(sizes[sample], 0.9, axis=0)
    sizes /= np.where(usual > 0, usual, np.inf).astype(sizes.dtype)
    return sizes


def _unexplained(
    before: Float[np.ndarray, "step channel"],
    changes: Float[np.ndarray, "step channel"],
    inputs: Float[np.ndarray, "step input"],
    sample: Int[np.ndarray, " row"],
) -> Float[np.ndarray, "step channel"]:
    """What a linear model leaves of each change, when fitted without its own worst steps."""
    sample = sample[:: 1 + len(sample) * before.shape[1] // (5 * _SAMPLE)]
    if len(sample) < _ROWS_PER_WEIGHT * (before.shape[1] + inputs.shape[1]):
        return changes
    outcomes = changes[sample]
    predict = fit_changes(before[sample], inputs[sample], outcomes)
    errors = np.abs(changes - predict(before, inputs))
    # Rounding is no error, even where the model is exact.
    return np.maximum(
        errors, 0.01 * np.quantile(np.abs(outcomes), 0.9, axis=0), out=errors
    ) * outcomes.any(0)


def _lone(sizes: Float[np.ndarray, " step"], least: float = _JUMP) -> Int[np.ndarray, " lone"]:
    steps, padded = np.flatnonzero(sizes > least), np.pad(sizes, _NEARBY)
    nearby = [padded[steps + offset] for offset in range(2 * _NEARBY + 1) if offset != _NEARBY]
    return steps[sizes[steps] > _ISOLATION * np.max(nearby, 0)]


def _length(vectors: Float[np.ndarray, "row channel"]) -> Float[np.ndarray, " row"]:
    return np.linalg.norm(vectors, axis=1)
