"""Looking ahead with network dynamics: a trained denoiser, a short rollout, and then a critic."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.arrays import select
from aidif.agent import improvising
from aidif.agent.perception import Belief, Percept
from aidif.agent.state import Inputs, Previous, State
from aidif.belief import adaptation, hazard
from aidif.belief.calibration import misfit
from aidif.belief.state import Gaussian
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model.skills import Model
from aidif.planning.free_energy import Imagination, free_energy, roll_out
from aidif.planning.guidance import classifier_free, conditioning_weight, descend
from aidif.planning.planner import Task
from aidif.planning.sampler import Denoise, Plans


class Memory(NamedTuple):
    track: adaptation.Track
    offsets: Float[Array, " observation"]
    """What is added to targets that were not trained for, to cancel a lasting error."""


def sizes(model: Model) -> tuple[int, int]:
    """The rows of a sampled plan, and of the preview that planning can use."""
    return model.world.architecture.horizon, 1


def start(model: Model, percept: Percept) -> Memory:
    track = adaptation.start(model.latent_space, percept.regimes @ model.latents)
    return Memory(track, jnp.zeros(model.world.scaling.observations))


def adapt(
    model: Model, config: BeliefConfig, before: Belief, state: State, applied: Array
) -> Memory:
    """Follow the continuous latent."""
    world, scaling, track = model.world, model.world.scaling, state.memory.track
    if not config.adapt or config.frozen is not None:
        return state.memory
    seen = scaling.near(scaling.latest(state.belief.readings), scaling.latest(before.readings))

    def predict(latents: Float[Array, "guess latent"]) -> Gaussian:
        prediction = model.predict(before.readings, scaling.action.encode(applied), latents)[0]
        return world.excused(world.humbled(prediction), seen)

    def advantage(prediction: Gaussian) -> Array:
        return world.calibration.log_likelihood(misfit(prediction, seen)) - state.percept.best_fit

    known = state.percept.regimes @ model.latents
    tracked = adaptation.update(track, model.latent_space, predict, advantage, seen, known)
    return state.memory._replace(
        track=select(before.started & state.belief.started, tracked, track)
    )


def expect(
    model: Model, config: BeliefConfig, state: State, action: Float[Array, " action"]
) -> Float[Array, " observation"]:
    """The next scaled reading, under the dynamics as tracked."""
    latent = likeliest(model, state)
    return model.predict(state.belief.readings, action, latent)[0].mean


def task(
    model: Model,
    belief_config: BeliefConfig,
    config: PlannerConfig,
    state: State,
    inputs: Inputs,
    previous: Previous,
) -> Task:
    if inputs.orders.preference.given is not None:
        latent = likeliest(model, state)
        denoiser = partial(_denoiser, model, config, state)
        return improvising.task(model, config, state, inputs, previous, latent, denoiser)
    log_regimes, targets = state.belief.inference.log_regimes, inputs.targets[0]
    log_weights, regimes = jax.lax.top_k(log_regimes, min(config.hypotheses, len(log_regimes)))
    imagined = imagination(model, _adapted(state, model.latents[regimes]), targets)
    score = partial(free_energy, imagined, state.belief.state, jax.nn.log_softmax(log_weights))
    limits = inputs.orders.limits.scaled(model.world.scaling.action)

    def head(plans: Plans, steps: int) -> Plans:
        return limits.clip(plans[:, : config.horizon][:, :steps], *previous)

    def guide(plans: Plans) -> Plans:
        guided = descend(
            lambda head: score(head).total(config.information_weight),
            head(plans, config.guidance_rollout),
            config.guidance_scale * np.geomspace(1, config.guidance_taper, len(plans)),
        )
        return jnp.concatenate([guided, plans[:, guided.shape[1] :]], axis=1)

    return Task(
        _denoiser(model, config, state, targets),
        guide,
        lambda plans: score(head(plans, config.scoring_rollout)),
        lambda plan: (plan, state.memory),
    )


def context(
    model: Model, state: State, targets: Float[Array, " target"]
) -> Float[Array, " context"]:
    latent = _adapted(state, state.percept.regimes @ model.latents)
    return model.context(state.belief.state, latent, targets)


def foresee(
    model: Model, config: BeliefConfig, state: State, disturbances: Array
) -> Float[Array, "horizon observation"]:
    """The scaled observations that the likeliest dynamics predict along the plan."""
    latent = likeliest(model, state)
    plans = model.world.scaling.action.encode(state.decision.plan)[None]
    imagined = imagination(model, latent[None], model.skills.preference.target_range[0])
    return roll_out(imagined, state.belief.state, plans, 1).observation.mean[:, 0, 0]


def likeliest(model: Model, state: State) -> Float[Array, " latent"]:
    return _adapted(state, model.latents[state.percept.regimes.argmax()])


def _adapted(state: State, known: Float[Array, "*regime latent"]) -> Float[Array, "*regime latent"]:
    track = state.memory.track
    return known + track.trust * (track.latent - known)


def imagination(
    model: Model, latents: Float[Array, "regime latent"], targets: Float[Array, " target"]
) -> Imagination:
    return Imagination(
        lambda states, actions: model.imagine(states, actions, latents[:, None], targets),
        lambda states: model.value(model.context(states, latents[:, None], targets)),
        model.world.sensor_variance,
    )


def _denoiser(
    model: Model, config: PlannerConfig, state: State, targets: Float[Array, " target"]
) -> Denoise:
    network = model.skills.denoiser
    situation = context(model, state, targets)
    condition = network.condition(situation, model.hint(situation))
    if not any(config.conditioning_weight):
        return lambda plans, angle: network(plans, angle, condition)

    # The belief about the coming step: both the hazard and a reset make it less sure.
    percept = state.percept
    coming = hazard.coming(percept.regimes, percept.hazard, model.world.calibration.successors)
    weight = conditioning_weight(coming, *config.conditioning_weight)
    both = jnp.stack([condition, network.unconditional])[:, None]

    def denoise(plans: Plans, angle: Array) -> Plans:
        conditional, unconditional = network(plans, angle, both)
        return jnp.clip(classifier_free(conditional, unconditional, weight), -1, 1)

    return denoise
