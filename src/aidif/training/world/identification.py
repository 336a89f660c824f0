"""From logs to linear dynamics, judged on steps that they were not fitted to."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from aidif._util.compiling import quick_jit
from aidif.model.dataset import Dataset
from aidif.model.networks.linear import Gates, LinearDynamics
from aidif.training.loop import Trainer
from aidif.training.world.forecasts import HORIZON, forecast_errors
from aidif.training.world.gates import anchored, fit_gates
from aidif.training.world.moments import FOLDS, LEAST_VARIANCE, Moments, Sample, table
from aidif.training.world.regression import Weights, regress
from aidif.training.world.survey import Survey

_ROWS, _CHECKED = 400_000, 20_000
_WORTHWHILE = 0.98
"""The network is kept if it leaves less than this share of the error many steps ahead."""
_BOLDER = 0.03
"""A controller moves in ways that its logs did not, and is allowed this share of error for it."""


class Identified(NamedTuple):
    dynamics: LinearDynamics
    rivals: Float[Array, "fold regime+action features channel"]
    """Its weights as fitted without each fold."""
    survey: Survey
    data: Dataset
    held_out: Dataset
    """The first fold."""
    residuals: Float[np.ndarray, "row channel"]
    """Held-out errors, in blocks of consecutive steps."""
    errors: Float[np.ndarray, "steps observation"]
    """Held-out errors by steps ahead, standardised."""

    @property
    def checked(self) -> LinearDynamics:
        """The dynamics that have not seen `held_out`."""
        return replace(self.dynamics, weights=self.rivals[0])

    @property
    def rest(self) -> Dataset:
        """All but the first fold."""
        return self.data.only(np.asarray(self.held_out.remaining) == 0)

    def error(self, against: "Identified | None" = None) -> float:
        """The typical channel's, `HORIZON` steps ahead."""
        own = self.errors[HORIZON - 1, self.dynamics.scaling.predicted] + 1e-3
        return float(np.exp(np.log(own).mean())) / (against.error() if against else 1)


def identify(
    trainer: Trainer,
    data: Dataset,
    regimes: int,
    found: Survey,
    steps: int,
    seed: int,
) -> tuple[Identified, Identified]:
    """Return the best dynamics, and the best without a network."""
    key, sample = jax.random.key(seed), Sample.of(data, _ROWS, seed)
    slopes = regress(Moments.of(data, sample, regimes), data.scaling, found.delays)
    delays = [delay or 0 for delay in found.action_delays]
    plain = _assembled(data, sample, slopes, slopes, None, found, key)
    gates = fit_gates(trainer, data, sample, np.asarray(plain.dynamics.noise), delays, steps, key)
    moments = anchored(Moments.of(data, sample, regimes, gates), data, sample, gates, slopes.whole)
    weights = regress(moments, data.scaling, found.delays)
    gated = _assembled(data, sample, weights, slopes, gates, found, key)
    return gated if gated.error(plain) < _WORTHWHILE else plain, plain


def identify_plainly(data: Dataset, regimes: int, found: Survey, seed: int) -> Identified:
    """Without a network."""
    sample = Sample.of(data, _ROWS, seed)
    slopes = regress(Moments.of(data, sample, regimes), data.scaling, found.delays)
    return _assembled(data, sample, slopes, slopes, None, found, jax.random.key(seed))


def refit(dynamics: LinearDynamics, data: Dataset, found: Survey, seed: int) -> Identified:
    """Correct the weights as far as new logs call for. A regime that they lack stays as it was."""
    regimes, sample = len(dynamics.balance), Sample.of(data, _ROWS, seed)
    seen = np.isin(np.arange(regimes), sample.regimes)[:, None, None]

    def corrected(old: Array, gates: Gates | None) -> Weights:
        moments, start = Moments.of(data, sample, regimes, gates), np.asarray(old[:regimes], float)
        if start.shape[1] < moments.features:
            start = np.pad(start, ((0, 0), (1, moments.features - start.shape[1] - 1), (0, 0)))
        fitted = regress(moments.beyond(start), data.scaling, 0 * found.delays)
        return Weights(*(start + seen * part for part in fitted))

    weights = corrected(dynamics.weights, dynamics.gates)
    slopes = weights if dynamics.gates is None else corrected(dynamics.slopes, None)
    return _assembled(data, sample, weights, slopes, dynamics.gates, found, jax.random.key(seed))


def _assembled(
    data: Dataset,
    sample: Sample,
    weights: Weights,
    slopes: Weights,
    gates: Gates | None,
    found: Survey,
    key: PRNGKeyArray,
) -> Identified:
    scaling, (regimes, features, channels) = data.scaling, weights.whole.shape
    usual = np.asarray(data.actions)[sample.rows].mean(0)
    size, width = scaling.actions + scaling.state_size, scaling.actions + scaling.observations
    acting = np.arange(size) % width == np.arange(scaling.actions)[:, None]
    linear = slopes.whole[:, 1 : 1 + size]
    # A gain scales the action's weights, about its usual value.
    gains = np.zeros((scaling.actions, features, channels))
    gains[:, 1 : 1 + size] = acting[..., None] * linear.mean(0)
    gains[:, 0] = -usual[:, None] * gains.sum(1)
    dynamics = replace(
        LinearDynamics.blank(scaling, regimes, 0),
        weights=jnp.float32(np.vstack([weights.whole, gains])),
        slopes=jnp.float32(np.vstack([linear, gains[:, 1 : 1 + size]])),
        gates=gates,
        usual_action=jnp.float32(usual),
    )

    part = Sample(*(x[_spread_out(len(x))] for x in sample))
    rows, residuals = table(data, part.rows, gates), np.zeros((len(part.rows), channels))
    for fold, regime in np.ndindex(FOLDS, regimes):
        own = (part.folds == fold) & (part.regimes == regime)
        residuals[own] = rows[own, features:] - rows[own, :features] @ weights.folds[fold, regime]
    noise, unrest = _noise(residuals, np.asarray(recent_movement(dynamics, data, part.rows)))
    steady = (acting @ linear) @ np.linalg.inv(noise)
    normal = steady @ (acting @ linear).swapaxes(1, 2) + 1e-3 * np.eye(scaling.actions)
    balance = np.linalg.solve(normal, steady).swapaxes(1, 2)
    dynamics = replace(
        dynamics, noise=jnp.float32(noise), unrest=jnp.float32(unrest), balance=jnp.float32(balance)
    )
    held_out = data.only(np.isin(np.arange(len(data.age)), sample.rows[sample.folds == 0]))
    rivals = jnp.float32(np.stack([np.vstack([fold, gains]) for fold in weights.folds]))
    ahead = max(HORIZON, found.longest_delay) + 2
    errors = _errors(replace(dynamics, weights=rivals[0]), held_out, key, ahead)
    return Identified(dynamics, rivals, found, data, held_out, residuals, np.asarray(errors))


def with_blindness(found: Identified, key: PRNGKeyArray) -> Identified:
    """Measure how much worse the first steps of a run are predicted, before the window fills."""
    blindness = _blindness(found.dynamics, found.held_out, key)
    return found._replace(dynamics=replace(found.dynamics, blindness=blindness))


def _spread_out(count: int) -> np.ndarray:
    """At most `_CHECKED` of so many rows, in runs of 100."""
    return np.flatnonzero(np.arange(count) // 100 % -(-count // _CHECKED) == 0)


def _noise(residuals: np.ndarray, movement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest covariance at rest, and growth of each variance with recent movement."""
    ratios = np.append(0, np.logspace(-2, 3, 11))
    growths = (1 + ratio * movement for ratio in ratios)
    losses = [
        np.log((residuals**2 / g).mean(0) + LEAST_VARIANCE) + np.log(g).mean(0) for g in growths
    ]
    ratio = ratios[np.argmin(losses, 0)]
    calm = residuals / np.sqrt(1 + ratio * movement)
    noise = calm.T @ calm / len(calm)
    # Channels that repeat each other would leave it too near singular for single precision.
    noise += np.diag(LEAST_VARIANCE + 1e-3 * np.diag(noise))
    return noise, ratio * np.diag(noise) + _BOLDER**2


@quick_jit
def recent_movement(dynamics: LinearDynamics, data: Dataset, rows: Array) -> Array:
    return dynamics.movement(data.states(rows))


@partial(quick_jit, static_argnums=3)
def _errors(dynamics: LinearDynamics, data: Dataset, key: PRNGKeyArray, ahead: int) -> Array:
    def change(state: Array, action: Array, regime: Array) -> Array:
        return dynamics(state, action, dynamics.known[regime]).change

    return forecast_errors(change, data, key, ahead)


@quick_jit
def _blindness(dynamics: LinearDynamics, data: Dataset, key: PRNGKeyArray) -> Array:
    scaling, batch = dynamics.scaling, data.transitions(data.draw(key, 256))
    latents = dynamics.known[batch.regime]
    sighted = dynamics(batch.state, batch.action, latents).change

    def extra(age: Array) -> Array:
        size = scaling.observations + age * (scaling.observations + scaling.actions)
        short = batch.state * (jnp.arange(scaling.state_size) < size)
        states = jax.vmap(dynamics.completed, (0, None))(short, age)
        blind = dynamics(states[jnp.arange(len(states)), batch.regime], batch.action, latents)
        return dynamics.spread @ ((blind.change - sighted) ** 2).mean(0)

    return jax.lax.map(extra, jnp.arange(scaling.history))
