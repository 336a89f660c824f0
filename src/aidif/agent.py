"""Algorithm 1 as a pure function, so that the same code compiles, batches and exports."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from aidif import perception
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model import Model
from aidif.planning.free_energy import FreeEnergy, Imagination, free_energy, roll_out
from aidif.planning.guidance import classifier_free, conditioning_weight
from aidif.planning.planner import choose_plan
from aidif.planning.sampler import Denoise, Plans


class Decision(NamedTuple):
    plan: Float[Array, "horizon action"]
    """In the log's units. Its first row is the action to take."""
    energy: FreeEnergy
    percept: perception.Percept


def step(
    model: Model,
    belief_config: BeliefConfig,
    config: PlannerConfig,
    belief: perception.Belief,
    observation: Float[Array, " observation"],
    applied: Float[Array, " action"],
    has_applied: Bool[Array, ""],
    targets: Float[Array, " target"],
    noise: Float[Array, "draws candidates horizon action"],
) -> tuple[perception.Belief, Decision]:
    """Update the belief with `observation`, which followed the action `applied`, and plan."""
    belief, percept = perception.update(model.world, belief_config, belief, observation, applied)

    log_regimes = belief.inference.log_regimes
    log_weights, likeliest = jax.lax.top_k(log_regimes, min(config.hypotheses, len(log_regimes)))
    imagination = _imagination(model, model.world.embeddings[likeliest], targets)
    score = partial(free_energy, imagination, belief.state, jax.nn.log_softmax(log_weights))

    scaling, limits = model.world.scaling.action, model.skills.limits
    feasible = partial(
        limits.scaled(scaling).clip, previous=scaling.encode(applied), has_previous=has_applied
    )
    denoise = _denoiser(model, config, belief, targets)
    plan, energy = choose_plan(denoise, score, feasible, noise, config)
    return belief, Decision(
        limits.clip(scaling.decode(plan), applied, has_applied), energy, percept
    )


def foresee(
    model: Model,
    belief: perception.Belief,
    plan: Float[Array, "horizon action"],
    targets: Float[Array, " target"],
) -> Float[Array, "horizon observation"]:
    """The observations that the likeliest regime predicts along `plan`, in the log's units."""
    scaling = model.world.scaling
    embedding = model.world.embeddings[belief.inference.log_regimes.argmax()]
    imagination = _imagination(model, embedding[None], targets)
    outcomes = roll_out(imagination, belief.state, scaling.action.encode(plan)[None], regimes=1)
    return scaling.observation.decode(outcomes.observation.mean[:, 0, 0])


def _imagination(
    model: Model, embeddings: Float[Array, "regime embedding"], targets: Float[Array, " target"]
) -> Imagination:
    return Imagination(
        lambda states, actions: model.imagine(states, actions, embeddings[:, None], targets),
        lambda states: model.value(model.context(states, embeddings[:, None], targets)),
        model.world.sensor_variance,
    )


def _denoiser(
    model: Model, config: PlannerConfig, belief: perception.Belief, targets: Float[Array, " target"]
) -> Denoise:
    network, log_regimes = model.skills.denoiser, belief.inference.log_regimes
    embedding = jnp.exp(log_regimes) @ model.world.embeddings
    condition = network.conditioner(model.context(belief.state, embedding, targets))
    if not any(config.conditioning_weight):
        return lambda plans, angle: network(plans, angle, condition)

    weight = conditioning_weight(log_regimes, *config.conditioning_weight)
    both = jnp.stack([condition, network.unconditional])[:, None]

    def denoise(plans: Plans, angle: Array) -> Plans:
        conditional, unconditional = network(plans, angle, both)
        return jnp.clip(classifier_free(conditional, unconditional, weight), -1, 1)

    return denoise
