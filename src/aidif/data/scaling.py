"""Between the log's units and the networks', and from recent history to a state."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from aidif._util.arrays import join


class Affine(eqx.Module):
    centre: Float[Array, "*channel"]
    scale: Float[Array, "*channel"]

    @staticmethod
    def identity(*shape: int) -> "Affine":
        return Affine(jnp.zeros(shape), jnp.ones(shape))

    def encode(self, value: Float[Array, "..."]) -> Float[Array, "..."]:
        return (value - self.centre) / self.scale

    def decode(self, value: Float[Array, "..."]) -> Float[Array, "..."]:
        return value * self.scale + self.centre


class Scaling(eqx.Module):
    """Observations and rewards are standardised; the actions' range becomes [-1, 1].

    A state is the latest observation followed, for each earlier step of the history, by the
    action taken and the change it brought. Changes are standardised apart, since in a fast log
    they are far smaller than the observations. Steps before an episode's start are zeros.

    Measured disturbances count as observations here, and come after the others.
    """

    observation: Affine
    action: Affine
    reward: Affine
    change: Float[Array, " observation"]
    """The spread of one step's change in the standardised observation."""
    history: int = eqx.field(static=True)
    disturbances: int = eqx.field(static=True, default=0)
    turns: tuple[tuple[int, float], ...] = eqx.field(static=True, default=())
    """For each channel that wraps, its index and one full turn in the log's units."""
    given: tuple[int, ...] = eqx.field(static=True, default=())
    """Observations that are set from outside the machine, as a logged target is."""

    @property
    def observations(self) -> int:
        return self.change.shape[0]

    @property
    def outputs(self) -> int:
        """How many observations are not disturbances."""
        return self.observations - self.disturbances

    @property
    def predicted(self) -> Bool[np.ndarray, " observation"]:
        """The channels that the dynamics move. The others are expected to stay as they are."""
        channels = np.arange(self.observations)
        return (channels < self.outputs) & ~np.isin(channels, self.given)

    @property
    def actions(self) -> int:
        return self.action.scale.shape[0]

    @property
    def state_size(self) -> int:
        return self.observations + (self.history - 1) * (self.observations + self.actions)

    def wrap(self, value: Float[Array, "*batch observation"]) -> Float[Array, "*batch observation"]:
        """Take whole turns out of standardised angles, or out of their differences."""
        if not self.turns:
            return value
        turns = np.array([dict(self.turns).get(i, 0) for i in range(self.observations)], np.float32)
        whole = (turns + (turns == 0)) / self.observation.scale
        return value - (turns > 0) * whole * (value / whole).round()

    def near(
        self, value: Float[Array, "*#batch observation"], other: Float[Array, "*#batch observation"]
    ) -> Float[Array, "*batch observation"]:
        """The same angles, within half a turn of the `other` ones."""
        return other + self.wrap(value - other) if self.turns else value

    def change_between(
        self, one: Float[Array, "*#batch observation"], other: Float[Array, "*#batch observation"]
    ) -> Float[Array, "*batch observation"]:
        return self.wrap(other - one) / self.change

    def latest(self, state: Float[Array, "*batch state"]) -> Float[Array, "*batch observation"]:
        return state[..., : self.observations]

    def last_action(self, state: Float[Array, "*batch state"]) -> Float[Array, "*batch action"]:
        return state[..., self.observations : self.observations + self.actions]

    def move(
        self, state: Float[Array, "*#batch state"], action: Float[Array, "*#batch action"]
    ) -> Float[Array, "*batch action"]:
        """From the last action, if the state holds it."""
        return action - self.last_action(state) if self.history > 1 else 0 * action

    def recent(
        self,
        state: Float[Array, "*batch state"],
        action: Float[Array, "*batch action"],
        observation: Float[Array, "*batch observation"],
    ) -> Float[Array, "*batch recent"]:
        """The actions and changes of the history, and of the step to `observation`."""
        change = self.change_between(self.latest(state), observation)
        return join(action, change, state[..., self.observations :])

    def first_state(
        self, observation: Float[Array, "*batch observation"]
    ) -> Float[Array, "*batch state"]:
        return join(self.wrap(observation), jnp.zeros(self.state_size - self.observations))

    def next_state(
        self,
        state: Float[Array, "*#batch state"],
        action: Float[Array, "*#batch action"],
        observation: Float[Array, "*batch observation"],
    ) -> Float[Array, "*batch state"]:
        if self.history == 1:
            return self.wrap(observation)
        recent = self.recent(state, action, observation)
        return join(self.wrap(observation), recent)[..., : self.state_size]

    def along(
        self,
        state: Float[Array, " state"],
        actions: Float[Array, "steps action"],
        changes: Float[Array, "steps observation"],
    ) -> Float[Array, "steps state"]:
        """The state before each of these steps, as `moved` would give them one by one."""
        steps, width = len(actions), self.actions + self.observations
        earlier = np.tri(steps, k=-1, dtype=np.float32) @ changes
        newest_first = jnp.append(join(actions, changes)[::-1], state[self.observations :])
        starts = width * (steps - np.arange(steps))
        windows = newest_first[starts[:, None] + np.arange(self.state_size - self.observations)]
        return join(self.latest(state) + self.change * earlier, windows)

    def moved(
        self,
        state: Float[Array, "*batch state"],
        action: Float[Array, "*batch action"],
        change: Float[Array, "*batch observation"],
    ) -> Float[Array, "*batch state"]:
        """The state after a `change`. Angles run on past a turn, so this is linear."""
        kept = state[..., self.observations : self.state_size - self.actions - self.observations]
        return join(self.latest(state) + self.change * change, action, change, kept)
