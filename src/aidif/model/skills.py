"""What a controller adds to the world, and the two together as one pytree."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from aidif._util.arrays import join
from aidif.belief.adaptation import Space
from aidif.belief.state import Gaussian
from aidif.data.scaling import Affine
from aidif.model.guard import Guard
from aidif.model.networks.denoiser import Denoiser
from aidif.model.networks.dynamics import EMBEDDING, Dynamics, Prediction
from aidif.model.networks.mlp import MLP
from aidif.model.networks.policy import Policy
from aidif.model.world import World, new_dynamics
from aidif.planning.free_energy import Outcome
from aidif.planning.goals.preference import Preference
from aidif.planning.goals.terms import Goal
from aidif.planning.limits import Limits


class Skills(eqx.Module):
    """What a controller adds to the world: a goal, and networks that pursue it."""

    preference: Preference
    limits: Limits
    """In the log's units."""
    denoiser: Denoiser
    critic: MLP
    actor: Policy
    """Teaches the critic and the denoiser, and gives the denoiser its hint."""
    second_opinion: Dynamics
    """Dynamics fitted apart, whose disagreement shows where the logs give no support."""
    guard: Guard | None = None
    """Fitted last. Files before format 4 have none."""


class Model(eqx.Module):
    """Dynamics are named by a latent: a regime's embedding, then each actuator's gain less 1."""

    world: World
    skills: Skills

    @property
    def latents(self) -> Float[Array, "regime latent"]:
        """Of the known regimes."""
        return join(self.world.embeddings, jnp.zeros(self.world.scaling.actions))

    @property
    def latent_space(self) -> Space:
        """Among the known regimes and a little beyond, with actuators from dead to strong."""
        embeddings, actions = self.world.embeddings, self.world.scaling.actions
        gains = join(jnp.zeros(EMBEDDING), 0.3 * jnp.eye(actions))
        low, high, ones = embeddings.min(0), embeddings.max(0), jnp.ones(actions)
        return Space(
            jnp.concatenate([0.5 * (self.latents - self.latents.mean(0)), gains]),
            join(low - 0.4 * (high - low), -ones),
            join(high + 0.4 * (high - low), 0.5 * ones),
        )

    @property
    def off(self) -> Float[Array, " action"]:
        """The scaled action that comes nearest to doing nothing."""
        scaling = self.world.scaling
        return jnp.clip(scaling.action.encode(jnp.zeros(scaling.actions)), -1, 1)

    @property
    def usual_error(self) -> Float[Array, ""]:
        """Of a predicted change, in the units of `disagreement`."""
        return jnp.sqrt(jnp.mean(self.world.usual_variance / self.world.scaling.change**2))

    def effective(
        self, action: Float[Array, "*#batch action"], latent: Float[Array, "*#batch latent"]
    ) -> tuple[Float[Array, "*batch action"], Float[Array, "*#batch embedding"]]:
        """What the dynamics networks are given: the action after its gains, and the embedding."""
        return action + latent[..., EMBEDDING:] * (action - self.off), latent[..., :EMBEDDING]

    def disagreement(self, state: Array, action: Array, latent: Array, mean: Array) -> Array:
        """How far the second opinion's prediction is from `mean`, the first's.

        It is not divided by the predicted spread, or the actor would hide where all is unsure.
        """
        scaling = self.world.scaling
        change = (mean - scaling.latest(state)) / scaling.change
        gap = self.skills.second_opinion(state, *self.effective(action, latent)).change - change
        return jnp.sqrt(jnp.mean(gap**2, axis=-1) + 1e-8)

    def predict(
        self,
        state: Float[Array, "*#batch state"],
        action: Float[Array, "*#batch action"],
        latent: Float[Array, "*#batch latent"],
    ) -> tuple[Gaussian, Prediction]:
        return self.world.predict(state, *self.effective(action, latent))

    def context(
        self,
        state: Float[Array, "*#batch state"],
        latent: Float[Array, "*#batch latent"],
        targets: Float[Array, "*#batch target"],
    ) -> Float[Array, "*batch context"]:
        """c of Eq. 13. A late action meets the next state, so that is predicted and added."""
        parts = [state, self.skills.preference.embed(state, targets), latent]
        if self.world.architecture.late_actions:
            parts.append(self.predict(state, self.world.scaling.last_action(state), latent)[0].mean)
        return join(*parts)

    def hint(self, context: Float[Array, "*batch context"]) -> Float[Array, "*batch action"]:
        """The actor's likeliest action."""
        return self.reachable(context, self.skills.actor.mode(context))

    def reachable(
        self, state: Float[Array, "*batch _"], action: Float[Array, "*batch action"]
    ) -> Float[Array, "*batch action"]:
        """Bring an action within the rate limits, smoothly. A context may stand for its state."""
        scaling = self.world.scaling
        rate = self.skills.limits.scaled(scaling.action).rate
        if rate is None:
            return action
        previous, most = scaling.last_action(state), jnp.clip(rate, 1e-6, 10)
        return previous + most * jnp.tanh((action - previous) / most)

    def value(self, context: Float[Array, "*batch context"]) -> Float[Array, "*batch"]:
        """The discounted utility to come."""
        return self.value_scale * self.skills.critic(context)[..., 0]

    @property
    def value_scale(self) -> float:
        return 0.5 / (1 - self.world.architecture.discount)

    def imagine(
        self,
        state: Float[Array, "*#batch state"],
        action: Float[Array, "*#batch action"],
        latent: Float[Array, "*#batch latent"],
        targets: Float[Array, "*#batch target"],
        noise: Float[Array, "*#batch observation"] | float = 0.0,
        preference: Preference | None = None,
    ) -> Outcome:
        """Under the `preference` that it was trained with, unless another is given."""
        world, preference = self.world, preference or self.skills.preference
        discount = world.architecture.discount
        expected, prediction = self.predict(state, action, latent)
        observation = expected.mean + noise * world.scaling.predicted * jnp.sqrt(expected.variance)
        ends = jax.nn.sigmoid(prediction.termination_logit)
        move = world.scaling.move(state, action)
        utility = preference.utility(observation, action, move, prediction.reward, targets)
        breaches = preference.breaches(world.humbled(expected))
        return Outcome(
            world.scaling.next_state(state, action, observation),
            expected,
            utility - breaches.cost + ends * preference.terminal * discount / (1 - discount),
            discount * (1 - ends),
            breaches.load,
        )


@eqx.filter_jit
def new_skills(world: World, goal: Goal, limits: Limits, key: PRNGKeyArray) -> Skills:
    """Untrained skills of the right shape."""
    scaling, architecture, targets = world.scaling, world.architecture, len(goal.targets)
    foreseen, width = architecture.late_actions * scaling.observations, architecture.width
    context = scaling.state_size + 2 * targets + EMBEDDING + scaling.actions + foreseen
    keys = jax.random.split(key, 4)
    return Skills(
        Preference(
            goal,
            scaling,
            jnp.ones(()),
            jnp.ones((2, targets)),
            Affine.identity(),
            jnp.zeros(()),
            jnp.full(len(goal.keeps), 3.0, jnp.float32),
        ),
        limits,
        Denoiser(context, architecture.horizon * scaling.actions, scaling.actions, width, keys[0]),
        MLP(context, 1, 2 * width // 3, 4, keys[1]),
        Policy(context, scaling.actions, 2 * width // 3, 3, keys[2]),
        new_dynamics(scaling, architecture, 1, keys[3])[0],
    )
