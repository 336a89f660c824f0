"""The belief update that the controller and the monitor share: lines 2–7 of Algorithm 1."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from aidif.belief import changes, regimes
from aidif.belief import state as state_filter
from aidif.belief.calibration import misfit
from aidif.belief.state import Gaussian
from aidif.config import BeliefConfig
from aidif.model import World
from aidif.names import find_name
from aidif.networks.encoder import WINDOW


class Inference(NamedTuple):
    """q(z): what is believed about the regime."""

    detector: changes.Detector
    votes: Float[Array, "window regime"] | None
    """The encoder's, when it does the inference."""

    @property
    def log_regimes(self) -> Float[Array, " regime"]:
        return regimes.marginal(self.detector.log_joint)


class Belief(NamedTuple):
    inference: Inference
    readings: Float[Array, " state"]
    """The recent history as sensed."""
    state: Float[Array, " state"]
    """The same, with the latest observation filtered."""
    started: Bool[Array, ""]


class Clues(NamedTuple):
    """What the networks make of one transition, whatever is believed."""

    prediction: Gaussian
    evidence: changes.Evidence
    residuals: Float[Array, "regime observation"]
    votes: Float[Array, " regime"] | None


class Percept(NamedTuple):
    """What the latest observation showed."""

    regimes: Float[Array, " regime"]
    surprise: Float[Array, ""]
    change_probability: Float[Array, ""]
    changed: Bool[Array, ""]
    residuals: Float[Array, " observation"]
    """In standard deviations of what the likeliest regime until now had predicted."""


def init(world: World, config: BeliefConfig) -> Belief:
    count = len(world.embeddings)
    log_belief = jnp.log(world.calibration.shares)
    if config.frozen is not None:
        frozen = find_name(config.frozen, world.machine.regime_names, "regime")
        log_belief = jnp.where(jnp.arange(count) == frozen, jnp.float32(0), regimes.IMPOSSIBLE)
    votes = jnp.zeros((WINDOW, count)) if config.inference == "encoder" else None
    state = jnp.zeros(world.scaling.state_size)
    return Belief(Inference(changes.start(log_belief), votes), state, state, jnp.bool(False))


def update(
    world: World,
    config: BeliefConfig,
    belief: Belief,
    observation: Float[Array, " observation"],
    action: Float[Array, " action"],
) -> tuple[Belief, Percept]:
    """Take in `observation`, which followed `action`. Both are in the log's units."""
    scaling, started = world.scaling, jnp.bool(True)
    observation, action = scaling.observation.encode(observation), scaling.action.encode(action)
    clues = examine(world, config, belief.readings, action, observation)
    inference, percept = infer(world, config, belief.inference, clues)
    estimates = state_filter.correct(clues.prediction, observation, world.sensor_variance)
    readings = scaling.next_state(belief.readings, action, observation)
    state = scaling.next_state(belief.readings, action, percept.regimes @ estimates.mean)
    later = Belief(inference, readings, state, started), percept

    # An episode's first observation follows no transition, and so is no evidence.
    state, prior = scaling.first_state(observation), jnp.exp(belief.inference.log_regimes)
    blank = jax.tree.map(jnp.zeros_like, percept)._replace(regimes=prior)
    first = Belief(belief.inference, state, state, started), blank
    return jax.tree.map(lambda a, b: jnp.where(belief.started, a, b), later, first)


def examine(
    world: World,
    config: BeliefConfig,
    readings: Float[Array, " state"],
    action: Float[Array, " action"],
    observation: Float[Array, " observation"],
) -> Clues:
    prediction = world.expect(readings, action)
    votes = None
    if config.inference == "encoder" and world.encoder is not None:
        change = (observation - world.scaling.latest(readings)) / world.scaling.change
        votes = world.encoder.votes(readings, action, change)
    evidence = world.calibration.evidence(misfit(prediction, observation))
    residuals = (observation - prediction.mean) / jnp.sqrt(prediction.variance)
    return Clues(prediction, evidence, residuals, votes)


def infer(
    world: World, config: BeliefConfig, before: Inference, clues: Clues
) -> tuple[Inference, Percept]:
    rules, expected = world.calibration.rules(config), before.log_regimes.argmax()
    detector, signals = changes.step(before.detector, clues.evidence, rules)
    after, changed = Inference(detector, before.votes), signals.changed
    if config.frozen is not None:
        after, changed = before, jnp.bool(False)
    elif before.votes is not None and clues.votes is not None:
        votes = jnp.concatenate([before.votes[1:], clues.votes[None]])
        after = Inference(changes.start(jax.nn.log_softmax(votes.sum(0))), votes)
        changed = before.votes[0].any() & (after.log_regimes.argmax() != expected)
    return after, Percept(
        jnp.exp(after.log_regimes),
        signals.surprise,
        jax.nn.sigmoid(signals.change_log_odds),
        changed,
        clues.residuals[expected],
    )
