"""A goal as a number: log p* of one step, in units that do not depend on the log's."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from aidif.networks.mlp import join
from aidif.networks.scaling import Affine, Scaling
from aidif.planning.goals import Cost, Goal, Keep, Maximize, Reward, Target

_DEFAULT_TOLERANCE = 0.1
_KEEP_SOFTNESS = 0.05


class Preference(eqx.Module):
    """Scores steps by a resolved goal. Arguments are scaled, and `targets` are too."""

    goal: Goal = eqx.field(static=True)
    scaling: Scaling
    cost_scale: Float[Array, ""]
    standardiser: Affine
    """Gives the logged steps' utility a mean of 0 and a spread of 1."""
    terminal: Float[Array, ""]
    """The utility of each step after a termination."""
    target_range: Float[Array, "2 target"]

    @property
    def target_channels(self) -> list[int]:
        return [int(term.channel) for term in self.goal.targets]

    def initial_targets(self) -> Float[Array, " target"]:
        channels, scaling = jnp.array(self.target_channels, int), self.scaling.observation
        values = jnp.array([term.value for term in self.goal.targets], float)
        return (values - scaling.centre[channels]) / scaling.scale[channels]

    def embed(
        self, state: Float[Array, "*#batch state"], targets: Float[Array, "*#batch target"]
    ) -> Float[Array, "... goal"]:
        """g of Eq. 13: the targets, and the errors on a scale that resolves small ones."""
        if not self.goal.targets:
            return targets
        return join(targets, jnp.arcsinh(self._errors(state, targets)))

    def utility(
        self,
        observation: Float[Array, "*batch observation"],
        action: Float[Array, "*#batch action"],
        reward: Float[Array, "*batch"],
        targets: Float[Array, "*#batch target"],
    ) -> Float[Array, "*batch"]:
        total = jnp.zeros_like(reward)
        for term in self.goal.terms:
            match term:
                case Reward():
                    total += term.weight * reward
                case Maximize():
                    total += term.weight * observation[..., int(term.channel)]
                case Keep():
                    total += math.log1p(-term.probability) * self._violation(term, observation)
                case Cost():
                    total -= term.weight * self.cost(observation, action) / self.cost_scale
        if self.goal.targets:
            weights = jnp.array([term.weight for term in self.goal.targets])
            distance = jnp.sqrt(1 + self._errors(observation, targets) ** 2) - 1
            total -= (weights * self._tolerances() * distance).sum(-1)
        return self.standardiser.encode(total)

    def cost(
        self,
        observation: Float[Array, "*#batch observation"],
        action: Float[Array, "*#batch action"],
    ) -> Float[Array, "*batch"]:
        function = jnp.vectorize(self.goal.cost_function, signature="(o),(a)->()")
        return function(
            self.scaling.observation.decode(observation), self.scaling.action.decode(action)
        )

    def _tolerances(self) -> Float[Array, " target"]:
        def tolerance(term: Target) -> Array | float:
            spread = self.scaling.observation.scale[int(term.channel)]
            return term.tolerance / spread if term.tolerance else _DEFAULT_TOLERANCE

        return jnp.array([tolerance(term) for term in self.goal.targets])

    def _errors(self, observation: Array, targets: Array) -> Float[Array, "*batch target"]:
        values = jnp.stack([observation[..., i] for i in self.target_channels], axis=-1)
        return (values - targets) / self._tolerances()

    def _violation(self, term: Keep, observation: Array) -> Float[Array, "*batch"]:
        """About 0 inside the bounds, 1 just outside, and growing with the distance beyond."""
        channel, scaling = int(term.channel), self.scaling.observation
        total = jnp.zeros(observation.shape[:-1])
        for bound, side in ((term.low, -1), (term.high, 1)):
            if bound is not None:
                edge = (bound - scaling.centre[channel]) / scaling.scale[channel]
                beyond = side * (observation[..., channel] - edge)
                total += jax.nn.sigmoid(beyond / _KEEP_SOFTNESS) + jax.nn.relu(beyond)
        return total
