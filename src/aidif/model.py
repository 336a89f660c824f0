"""Everything that training learns, as one pytree."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from aidif.belief.adaptation import Space
from aidif.belief.calibration import Calibration, Misfit, misfit
from aidif.belief.state import Gaussian
from aidif.config import Count, Probability, settings
from aidif.machine import Machine
from aidif.networks.denoiser import Denoiser
from aidif.networks.dynamics import EMBEDDING, Dynamics, Prediction
from aidif.networks.encoder import Encoder
from aidif.networks.mlp import MLP, join
from aidif.networks.policy import Policy
from aidif.networks.scaling import Affine, Scaling
from aidif.networks.sensors import SensorFilter
from aidif.networks.signature import Signature
from aidif.planning.free_energy import Outcome
from aidif.planning.goals import Goal
from aidif.planning.limits import Limits
from aidif.planning.preference import Preference

_LEAST_VOTE = -6.0
_SIGNATURE_WEIGHT = 100.0
"""A signature is fitted only where the dynamics' evidence is faint, so it far outweighs that."""


@settings
class Architecture:
    history: Count
    width: Count
    depth: Count
    horizon: Count
    discount: Probability
    has_encoder: bool = False
    has_signature: bool = False
    has_sensor_filter: bool = False
    late_actions: bool = False
    """Whether an action has no effect until the step after the next."""


class World(eqx.Module):
    """How the machine moves in each regime: all that a monitor needs."""

    machine: Machine = eqx.field(static=True)
    architecture: Architecture = eqx.field(static=True)
    scaling: Scaling
    dynamics: Dynamics
    embeddings: Float[Array, "regime embedding"]
    sensor_variance: Float[Array, " observation"]
    usual_variance: Float[Array, " observation"]
    """The median of the predicted variance on held-out steps."""
    calibration: Calibration
    encoder: Encoder | None
    signature: Signature | None = None
    sensor_filter: SensorFilter | None = None
    """If there is one, the networks know no readings but the filtered ones."""

    def predict(
        self,
        state: Float[Array, "*#batch state"],
        action: Float[Array, "*#batch action"],
        embedding: Float[Array, "*#batch embedding"],
    ) -> tuple[Gaussian, Prediction]:
        """The next standardised observation, and the network's outputs that it comes from."""
        prediction, scaling = self.dynamics(state, action, embedding), self.scaling
        mean = scaling.latest(state) + scaling.change * prediction.change
        return Gaussian(mean, (scaling.change * jnp.exp(prediction.log_std)) ** 2), prediction

    def humbled(self, prediction: Gaussian) -> Gaussian:
        """A prediction as the belief weighs it.

        Just outside its logs a network is wrong before it is unsure, and a controller that beats
        its logs lives there. So no prediction may be surer than the usual one.
        """
        return prediction._replace(variance=jnp.maximum(prediction.variance, self.usual_variance))

    def misfits(
        self,
        state: Float[Array, " state"],
        action: Float[Array, " action"],
        observation: Float[Array, " observation"],
    ) -> tuple[Gaussian, Misfit]:
        """Each regime's prediction of one transition, and how badly it fits."""
        prediction = self.humbled(self.predict(state, action, self.embeddings)[0])
        squared_error, log_volume = misfit(prediction, observation)
        if self.signature is not None:
            votes = self.signature(self.scaling.recent(state, action, observation))
            log_volume -= _SIGNATURE_WEIGHT * jnp.logaddexp(votes, _LEAST_VOTE)
        return prediction, Misfit(squared_error, log_volume)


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

    def effective(
        self, action: Float[Array, "*#batch action"], latent: Float[Array, "*#batch latent"]
    ) -> tuple[Float[Array, "*batch action"], Float[Array, "*#batch embedding"]]:
        """What the dynamics networks are given: the action after its gains, and the embedding."""
        off = jnp.clip(self.world.scaling.action.encode(jnp.zeros(action.shape[-1])), -1, 1)
        return action + latent[..., EMBEDDING:] * (action - off), latent[..., :EMBEDDING]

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
    ) -> Outcome:
        world, preference = self.world, self.skills.preference
        discount = world.architecture.discount
        expected, prediction = self.predict(state, action, latent)
        observation = expected.mean + noise * jnp.sqrt(expected.variance)
        ends = jax.nn.sigmoid(prediction.termination_logit)
        utility = preference.utility(observation, action, prediction.reward, targets)
        breaches = preference.breaches(world.humbled(expected))
        return Outcome(
            world.scaling.next_state(state, action, observation),
            expected,
            utility - breaches.cost + ends * preference.terminal * discount / (1 - discount),
            discount * (1 - ends),
            breaches.load,
        )


@eqx.filter_jit
def new_dynamics(
    scaling: Scaling, architecture: Architecture, regimes: int, key: PRNGKeyArray
) -> tuple[Dynamics, Float[Array, "regime embedding"]]:
    network_key, embedding_key = jax.random.split(key)
    sizes = (scaling.state_size, scaling.actions, scaling.observations)
    return (
        Dynamics(*sizes, architecture.width, architecture.depth, network_key),
        0.5 * jax.random.normal(embedding_key, (regimes, EMBEDDING)),
    )


@eqx.filter_jit
def new_encoder(scaling: Scaling, regimes: int, key: PRNGKeyArray) -> Encoder:
    return Encoder(scaling.state_size + scaling.actions + scaling.observations, regimes, key)


def new_signature(scaling: Scaling, regimes: int, key: PRNGKeyArray) -> Signature:
    return Signature(scaling.history * (scaling.observations + scaling.actions), regimes, key)


def new_world(machine: Machine, architecture: Architecture, key: PRNGKeyArray) -> World:
    """An untrained world of the right shape."""
    observations, regimes = len(machine.observation_names), len(machine.regime_names)
    scaling = Scaling(
        _identity(observations),
        _identity(len(machine.action_names)),
        _identity(),
        jnp.ones(observations),
        architecture.history,
    )
    return World(
        machine,
        architecture,
        scaling,
        *new_dynamics(scaling, architecture, regimes, key),
        jnp.zeros(observations),
        jnp.zeros(observations),
        Calibration.neutral(observations, regimes),
        new_encoder(scaling, regimes, key) if architecture.has_encoder else None,
        new_signature(scaling, regimes, key) if architecture.has_signature else None,
        SensorFilter(jnp.zeros(observations), scaling.actions, key)
        if architecture.has_sensor_filter
        else None,
    )


@eqx.filter_jit
def new_skills(world: World, goal: Goal, rate_limited: bool, key: PRNGKeyArray) -> Skills:
    """Untrained skills of the right shape."""
    scaling, architecture, targets = world.scaling, world.architecture, len(goal.targets)
    foreseen, width = architecture.late_actions * scaling.observations, architecture.width
    context = scaling.state_size + 2 * targets + EMBEDDING + scaling.actions + foreseen
    bound = jnp.ones(scaling.actions)
    keys = jax.random.split(key, 4)
    return Skills(
        Preference(
            goal,
            scaling,
            jnp.ones(()),
            _identity(),
            jnp.zeros(()),
            jnp.ones((2, targets)),
            jnp.full(len(goal.keeps), 3.0),
        ),
        Limits(-bound, bound, bound if rate_limited else None),
        Denoiser(context, architecture.horizon * scaling.actions, scaling.actions, width, keys[0]),
        MLP(context, 1, 2 * width // 3, 4, keys[1]),
        Policy(context, scaling.actions, 2 * width // 3, 3, keys[2]),
        new_dynamics(scaling, architecture, 1, keys[3])[0],
    )


def _identity(*shape: int) -> Affine:
    return Affine(jnp.zeros(shape), jnp.ones(shape))
