"""Fitting a goal to identified dynamics."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif.model.dataset import Dataset
from aidif.planning.goals.numbers import NO_BOUND
from aidif.planning.goals.regulation import Regulation
from aidif.planning.goals.terms import Goal, Reward
from aidif.training.policy.objective import MARGIN
from aidif.training.policy.rewards import Distances, find_distances
from aidif.training.world.identification import Identified


def reward_distances(goal: Goal, data: Dataset) -> Distances | None:
    """None if the goal has a reward that a regulator cannot pursue."""
    if goal.has(Reward):
        # A reward and a target have no common scale but the critic's.
        return None if goal.targets else find_distances(data)
    return Distances.none(data.scaling.observations + data.scaling.actions)


def fit_regulation(preference: Regulation, found: Identified, distances: Distances) -> Regulation:
    data = found.data
    scaling, observations = data.scaling, np.asarray(data.observations)
    ends = np.stack([observations.min(0), observations.max(0)])
    ends[:, preference.target_channels] = preference.target_range
    support = ends + MARGIN * np.ptp(ends, axis=0) * np.array([[-1], [1]])
    target_range = support[:, preference.target_channels]
    free = ~scaling.predicted
    for channel, turn in scaling.turns:
        free[channel] |= np.ptp(support[:, channel]) * scaling.observation.scale[channel] > turn
    support[:, free] = [[-NO_BOUND], [NO_BOUND]]
    return replace(
        preference,
        reward_aims=jnp.float32(distances.aims),
        reward_centres=jnp.float32(distances.centres),
        reward_tolerances=jnp.float32(distances.tolerances),
        moves=jnp.float32(preference.usual_moves),
        support=jnp.float32(support),
        target_range=jnp.float32(target_range),
        scatter=jnp.float32(found.errors[found.survey.longest_delay + 1]),
    )


def widened(preference: Regulation, before: Regulation) -> Regulation:
    """Keep what earlier logs supported, and the scale that they gave a cost function."""
    return replace(
        preference,
        cost_scale=before.cost_scale,
        support=_widest(preference.support, before.support),
        target_range=_widest(preference.target_range, before.target_range),
    )


def _widest(one: Array, other: Array) -> Float[Array, "2 channel"]:
    return jnp.stack([jnp.minimum(one[0], other[0]), jnp.maximum(one[1], other[1])])
