"""What both kinds of preference share: a resolved goal, in the model's standardised units."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif.data.scaling import Scaling
from aidif.planning.goals.numbers import Numbers, numbers_of
from aidif.planning.goals.terms import Cost, Goal, Maximize


class ScaledGoal(eqx.Module):
    """Arguments are scaled, and `targets` are too."""

    goal: Goal = eqx.field(static=True)
    scaling: Scaling
    cost_scale: Float[Array, ""]
    target_range: Float[Array, "2 target"]
    given: Numbers | None = eqx.field(default=None, kw_only=True)
    """At run time the values come apart, and `goal` gives only their form."""

    @property
    def numbers(self) -> Numbers:
        return numbers_of(self.goal, self.scaling) if self.given is None else self.given

    @property
    def target_channels(self) -> list[int]:
        return [int(term.channel) for term in self.goal.targets]

    @property
    def kept_channels(self) -> list[int]:
        return [int(term.channel) for term in self.goal.keeps]

    def scale_targets(self, values: Float[Array, "*batch target"]) -> Float[Array, "*batch target"]:
        channels, scaling = np.array(self.target_channels, int), self.scaling.observation
        return (
            (values - scaling.centre[channels]) / scaling.scale[channels]
            if len(channels)
            else values
        )

    def cost(
        self,
        observation: Float[Array, "*#batch observation"],
        action: Float[Array, "*#batch action"],
    ) -> Float[Array, "*batch"]:
        function = jnp.vectorize(self.goal.cost_function, signature="(o),(a)->()")
        logged = self.scaling.observation.decode(observation)[..., : self.scaling.outputs]
        return function(logged, self.scaling.action.decode(action))

    def gains(
        self,
        observation: Float[Array, "*batch observation"],
        action: Float[Array, "*#batch action"],
    ) -> Float[Array, "*batch"]:
        """The `maximize` and `cost` terms."""
        total = jnp.zeros(observation.shape[:-1])
        if self.goal.has(Maximize):
            total += observation @ self.numbers.gains
        if self.goal.has(Cost):
            total -= self.numbers.cost * self.cost(observation, action) / self.cost_scale
        return total

    def errors(
        self,
        observation: Float[Array, "*#batch observation"],
        targets: Float[Array, "*#batch target"],
    ) -> Float[Array, "*batch target"]:
        """From each target, the short way round if it is an angle."""
        values = jnp.stack([observation[..., i] for i in self.target_channels], axis=-1)
        errors = values - self.allowed(targets)
        if not self.scaling.turns:
            return errors
        places = np.eye(self.scaling.observations, dtype=np.float32)[self.target_channels]
        return self.scaling.wrap(errors @ places) @ places.T

    def allowed(self, targets: Float[Array, "*batch target"]) -> Float[Array, "*batch target"]:
        """A target beyond a `keep` on its own channel moves to the bound."""
        for index, channel in enumerate(self.kept_channels):
            if (own := np.array(self.target_channels) == channel).any():
                targets = jnp.where(own, jnp.clip(targets, *self.numbers.kept[:, index]), targets)
        return targets
