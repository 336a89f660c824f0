"""A goal as a number: log p* of one step, in units that do not depend on the log's."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.arrays import join
from aidif.belief.state import Gaussian
from aidif.data.scaling import Affine
from aidif.planning.goals.scaled import ScaledGoal
from aidif.planning.goals.terms import Goal, Keep, Reward, Smooth

_CAUTION, _SOFTNESS = 1.5, 0.01
_PROBIT = 1.7
"""Matches a logistic curve to the normal one in the middle; its tails are the heavier."""
DEAREST = 20.0
"""A dearer constraint drowns the rest of the goal, and is hardly kept any better."""
FAILURE = -2.0
"""The most that a step is worth after a failure, in standard deviations of the logs' steps."""
_LEAST_RELIANCE = 0.08


class Breaches(NamedTuple):
    cost: Float[Array, "*batch"]
    load: Float[Array, "*batch keep"] | None
    """Each `keep`'s probability of being broken, over the probability that it allows."""


class Preference(ScaledGoal):
    """Scores single steps, for a critic to add up."""

    standardiser: Affine
    """Gives the logged steps' utility a mean of 0 and a spread of 1."""
    terminal: Float[Array, ""]
    """The utility of each step after a termination."""
    prices: Float[Array, " keep"]
    """The Lagrange multiplier of each chance constraint, found in training."""

    def amended(self, goal: Goal, logged: Float[np.ndarray, "2 observation"]) -> "Improvised":
        """For a goal that the critic was not trained for."""
        asked, trained = (each.without(Keep).without(Smooth) for each in (goal, self.goal))
        weights = dict(zip(asked.form.terms, asked.terms, strict=True))
        shares = [
            getattr(weights.get(form), "weight", 0) / getattr(term, "weight", 1)
            for form, term in zip(trained.form.terms, trained.terms, strict=True)
        ]
        ranges = np.array(logged)
        ranges[:, self.target_channels] = self.target_range
        parts: list[Any] = [
            ranges[:, [int(term.channel) for term in goal.targets]],
            self.standardiser,
            self.terminal if goal.has(Reward) else np.minimum(self.terminal, np.float32(FAILURE)),
            np.full(len(goal.keeps), DEAREST, np.float32),
            np.float32(max(min(shares, default=0), _LEAST_RELIANCE)),
        ]
        return Improvised(goal, self.scaling, self.cost_scale, *parts)

    def embed(
        self, state: Float[Array, "*#batch state"], targets: Float[Array, "*#batch target"]
    ) -> Float[Array, "... goal"]:
        """g of Eq. 13: the targets, and the errors on a scale that resolves small ones."""
        if not self.goal.targets:
            return targets
        errors = self.errors(state, targets) / self.numbers.tolerances
        return join(self.allowed(targets), jnp.arcsinh(errors))

    def utility(
        self,
        observation: Float[Array, "*batch observation"],
        action: Float[Array, "*#batch action"],
        move: Float[Array, "*#batch action"],
        reward: Float[Array, "*batch"],
        targets: Float[Array, "*#batch target"],
    ) -> Float[Array, "*batch"]:
        total, numbers = self.gains(observation, action), self.numbers
        if self.goal.has(Reward):
            total += numbers.reward * reward
        if self.goal.smooths:
            total -= jnp.log1p((move * numbers.move_prices) ** 2).sum(-1) / 2
        if self.goal.targets:
            # The logarithm makes the last few tolerances count; the line pulls from afar.
            squares = (self.errors(observation, targets) / numbers.tolerances) ** 2
            distance = jnp.log1p(squares) + numbers.tolerances * (jnp.sqrt(1 + squares) - 1)
            total -= (numbers.weights * distance).sum(-1) / 2
        return self.standardiser.encode(total)

    def breaches(self, expected: Gaussian) -> Breaches:
        if not self.goal.keeps:
            return Breaches(jnp.zeros(()), None)
        beyond, allowed = self.beyond(expected.mean), self.numbers.risks
        spread = _CAUTION * jnp.sqrt(self._kept(expected.variance)) / _PROBIT
        # The cost sets in more gently than the probability does, so that its slope is felt in time.
        costs = jax.nn.sigmoid(beyond / (spread + _SOFTNESS)) + jax.nn.relu(beyond)
        return Breaches((self.prices * costs).sum(-1), jax.nn.sigmoid(beyond / spread) / allowed)

    def beyond(self, observation: Float[Array, "*batch _"]) -> Float[Array, "*batch keep"]:
        """How far outside each `keep` an observation is: negative inside."""
        values, (low, high) = self._kept(observation), self.numbers.kept
        return jnp.maximum(low - values, values - high)

    def _kept(self, values: Float[Array, "*batch _"]) -> Float[Array, "*batch keep"]:
        return jnp.stack([values[..., channel] for channel in self.kept_channels], axis=-1)


class Improvised(Preference):
    reliance: Float[Array, ""]
    """The weight of the critic: as much as its goal has in this one, but never none.

    It also knows which states lead to a fall.
    """
