"""A goal's values as arrays, which compiled code can take as an argument."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from aidif.data.scaling import Scaling
from aidif.planning.goals.terms import Cost, Goal, Maximize, Reward

NO_BOUND = 1e6
_DEFAULT_TOLERANCE = 0.1
_RISKED = 0.2
"""The share of a `keep`'s allowed breaches that noise may use. The rest is for changes."""


class Numbers(NamedTuple):
    """In the model's standardised units."""

    weights: Float[Array, " target"]
    tolerances: Float[Array, " target"]
    kept: Float[Array, "2 keep"]
    risks: Float[Array, " keep"]
    """The share of steps that may break each bound."""
    margins: Float[Array, " keep"]
    """How far inside to stay, in standard deviations of the noise."""
    gains: Float[Array, " observation"]
    """The weights of `maximize`."""
    reward: Float[Array, ""]
    cost: Float[Array, ""]
    move_prices: Float[Array, " action"]
    """Of the `smooth` terms, and 0 without one."""


def numbers_of(goal: Goal, scaling: Scaling) -> Numbers:
    """The goal is resolved. The result is in NumPy arrays if the scaling is."""
    centre, scale = scaling.observation.centre, scaling.observation.scale
    aimed, kept = (
        np.array([t.channel for t in terms], int) for terms in (goal.targets, goal.keeps)
    )
    tolerances = _floats([term.tolerance or 0 for term in goal.targets])
    risks = [1 - term.probability for term in goal.keeps]

    ends = np.array([[term.low, term.high] for term in goal.keeps], float).reshape(-1, 2).T
    is_open, ends = np.isnan(ends), np.nan_to_num(ends)
    # In two parts, since one would blur a bound on a channel with a large offset.
    bounds = (_floats(ends) - centre[kept] + _floats(ends - _floats(ends))) / scale[kept]

    gains, prices = np.zeros(scaling.observations), np.zeros(scaling.actions)
    for term in goal.terms:
        if isinstance(term, Maximize):
            gains[int(term.channel)] += term.weight
    for smooth in goal.smooths:
        prices[int(smooth.action)] = 1 / smooth.move
    return Numbers(
        _floats([term.weight for term in goal.targets]),
        tolerances / scale[aimed] + _floats(_DEFAULT_TOLERANCE * (tolerances == 0)),
        bounds * ~is_open + _floats(is_open * [[-NO_BOUND], [NO_BOUND]]),
        _floats(risks),
        _floats([-NormalDist().inv_cdf(_RISKED * risk) for risk in risks]),
        _floats(gains),
        _floats(goal.weight(Reward)),
        _floats(goal.weight(Cost)),
        _floats(prices) * scaling.action.scale,
    )


def _floats(values: object) -> Array:
    return np.asarray(values, np.float32)  # type: ignore[return-value]
