"""Fitting a user's goal and limits to the logs' scales."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from aidif._util.names import find_name
from aidif.data.angles import shortest
from aidif.data.episodes import Logs
from aidif.data.scaling import Affine
from aidif.errors import AidifError
from aidif.model.dataset import Dataset
from aidif.planning.goals.preference import Preference
from aidif.planning.goals.scaled import ScaledGoal
from aidif.planning.goals.terms import (
    Channel,
    Goal,
    Keep,
    Reward,
    Target,
    as_goal,
    check_cost_function,
    reward,
)
from aidif.planning.limits import Limits, check_limits, check_rate_limits

_SAMPLE = 20_000
MARGIN = 0.1
"""How far past the logs a goal or a plan may reach, as a share of their range."""

Scaled = TypeVar("Scaled", bound=ScaledGoal)


def check_goal(goal: Goal | None, logs: Logs) -> Goal:
    """Return the goal with its channels resolved. The default is the logged reward."""
    goal = as_goal(reward() if goal is None else goal)
    goal = goal.resolve(logs.observation_names, logs.action_names)
    if goal.has(Reward) and not logs.has_rewards:
        raise AidifError(
            "the logs hold no rewards; give a goal such as target(CHANNEL, VALUE) or "
            "maximize(CHANNEL), or train a monitor"
        )
    if goal.cost_function is not None:
        check_cost_function(goal.cost_function, len(logs.observation_names), len(logs.action_names))
    return goal


def check_support(goal: Goal, logs: Logs) -> None:
    """Refuse a resolved goal that asks for values far from all that were logged."""
    terms: tuple[Target | Keep, ...] = (*goal.targets, *goal.keeps)
    for term in terms:
        name = logs.observation_names[int(term.channel)]
        values = np.concatenate([e.observations[:, int(term.channel)] for e in logs.episodes])
        low, high = float(values.min()), float(values.max())
        margin = MARGIN * (high - low)
        if isinstance(term, Target):
            distances = shortest(values[:, None] - term.value, (name,), logs.angles)
            supported = distances.min() <= margin and distances.max() >= -margin
            asked = f"a target of {term.value:g}"
        else:
            least, most = term.ends
            supported, asked = least < high and low < most, f"keeping it in {least:g} to {most:g}"
        if not supported:
            raise AidifError(
                f"the logs cover {name} from {low:g} to {high:g}, so they cannot support {asked}; "
                "log the machine there, or pass --force (force=True) to extrapolate"
            )


def make_ranges(logs: Logs, ranges: Mapping[Channel, Any]) -> dict[int, tuple[float, float]]:
    """By the reading's index. An end that is None or infinite is open."""
    names, found = logs.observation_names + logs.disturbance_names, {}
    for channel, ends in ranges.items():
        try:
            low, high = (
                open_end if end is None else float(end)
                for end, open_end in zip(ends, (-math.inf, math.inf), strict=True)
            )
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise AidifError(f"the range of {channel} must be (low, high), got {ends!r:.80}")
        found[find_name(channel, names, "observation")] = low, high
    return found


def make_limits(
    logs: Logs,
    limits: Mapping[Channel, tuple[float, float]],
    rate_limits: Mapping[Channel, float],
    most_levels: int = 0,
) -> Limits:
    """An action that the user did not limit stays within its logged range.

    One that took at most `most_levels` values keeps to them, unless its limits reach further.
    """
    names = logs.action_names
    if not names:
        raise AidifError("the logs hold no actions; name them with actions=, or train a monitor")
    low = np.min([episode.actions.min(0) for episode in logs.episodes], axis=0).astype(float)
    high = np.max([episode.actions.max(0) for episode in logs.episodes], axis=0).astype(float)
    for index, bounds in check_limits(limits, names).items():
        low[index], high[index] = bounds
    levels = _levels(logs, low.astype(np.float32), high.astype(np.float32), most_levels)
    rates = check_rate_limits(rate_limits, names)
    return jax.tree.map(jnp.asarray, Limits.of(names, low, high, rates, levels))


def _levels(logs: Logs, low: np.ndarray, high: np.ndarray, most: int) -> np.ndarray:
    """As `Limits.levels`, with no rows if every action may take any value."""
    found: dict[int, np.ndarray] = {}
    for index in range(len(low)):
        values = np.empty(0, np.float32)
        for episode in logs.episodes:
            if len(values := np.union1d(values, episode.actions[:, index])) > most:
                break
        else:
            allowed = values[(low[index] <= values) & (values <= high[index])]
            if len(allowed) > 1 and values[0] <= low[index] and high[index] <= values[-1]:
                found[index] = allowed
    levels = np.full((max(map(len, found.values()), default=0), len(low)), np.nan, np.float32)
    for index, allowed in found.items():
        levels[:, index] = allowed.take(np.arange(len(levels)), mode="clip")
    return levels


def action_scaling(limits: Limits) -> Affine:
    """Map the allowed range to [-1, 1]. A constant action gets a tiny range, not none."""
    half_range = jnp.maximum((limits.high - limits.low) / 2, 1e-6 * (1e-6 + abs(limits.high)))
    return Affine((limits.high + limits.low) / 2, half_range)


def fit_scales(blank: Scaled, data: Dataset, key: PRNGKeyArray) -> Scaled:
    """Find the range of each target, and the scale of the cost function, over the logs."""
    logged = np.asarray(data.observations)[:, blank.target_channels]
    asked = jnp.float32(jax.device_get(blank).scale_targets(blank.goal.values))
    if blank.scaling.turns and blank.goal.targets:
        asked = -blank.errors(jnp.zeros(data.scaling.observations), asked)
    span = jnp.stack([jnp.minimum(logged.min(0), asked), jnp.maximum(logged.max(0), asked)])
    if blank.goal.cost_function is None:
        return replace(blank, target_range=span)
    rows = data.draw(key, _SAMPLE)
    costs = blank.cost(data.observations[rows + 1], data.actions[rows])
    if not jnp.isfinite(costs).all():
        raise AidifError("the cost function is not finite on some logged steps")
    return replace(blank, target_range=span, cost_scale=_spread(costs))


@jax.jit
def fit_preference(preference: Preference, data: Dataset, key: PRNGKeyArray) -> Preference:
    """Scale the sum of the goal's terms by how it varies over the logs."""
    batch = data.transitions(data.draw(key, _SAMPLE))
    logged = data.observations[:, jnp.array(preference.target_channels, int)]
    targets = logged[data.draw(jax.random.fold_in(key, 1), _SAMPLE)]
    move = data.scaling.move(batch.state, batch.action)
    utility = preference.utility(batch.observation, batch.action, move, batch.reward, targets)
    standardiser = Affine(utility.mean(), _spread(utility))
    # A reward says what ending is worth: nothing more. Under any other goal it is a failure.
    weight = preference.goal.weight(Reward)
    terminal = standardiser.encode(weight * data.scaling.reward.encode(jnp.zeros(())))
    if not weight:
        terminal = standardiser.encode(jnp.quantile(utility, 0.01)) - 1
    return replace(preference, standardiser=standardiser, terminal=terminal)


def _spread(values: jax.Array) -> jax.Array:
    return jnp.where(values.std() > 1e-6 * jnp.abs(values).max(), values.std(), 1.0)
