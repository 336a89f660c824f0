"""Plans that reach as far ahead as a machine takes to settle.

A plan is a few knots, between which a command is interpolated. The action is that command less a
stabilising feedback on the predicted state, so rollouts of an unstable machine stay bounded, and a
constant command is already a good plan. Rollouts are linear: whatever else the dynamics do is taken
from along the last plan, and so is right once plans settle from step to step.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.linear_algebra import solve_positive
from aidif.planning.sampler import Plans

KNOTS = 10
_LAST_KNOT = 0.6
"""As a share of the horizon. The rest shows where a plan comes to rest."""
_NEWTON_STEPS = 5
"""Each finds more of the limits that bind. Two cost a twentieth more, and ten gain nothing."""
_LENGTHS = np.array([0, 0.03, 0.1, 0.25, 0.5, 1, 1.5, 2.5], np.float32)
_DAMPING = 1e-5

Rows = Float[Array, "*batch horizon row"]


class Knots(NamedTuple):
    """A step apart at first, then ever further."""

    basis: Float[np.ndarray, "horizon knot"]
    shift: Float[np.ndarray, "knot knot"]
    """Gives the same plan a step later."""

    @staticmethod
    def over(horizon: int) -> "Knots":
        powers, last = np.arange(KNOTS - 1), max(_LAST_KNOT * horizon, KNOTS)
        growth = np.roots([*np.ones(KNOTS - 2), 1 - last]).real.max()
        places = np.append(0, np.cumsum(growth**powers)).round()

        def at(steps: np.ndarray) -> np.ndarray:
            return np.stack([np.interp(steps, places, one) for one in np.eye(KNOTS)], 1, dtype="f")

        return Knots(at(np.arange(horizon)), at(places + 1))

    def responses(
        self, impulses: Float[Array, "horizon action row"]
    ) -> Float[Array, "knot*action horizon*row"]:
        """The effect of each knot, from that of a command which lasts one step."""
        steps = np.arange(len(self.basis))
        lags = steps[:, None] - steps
        convolution = self.basis.T[:, lags] * (lags >= 0)
        flat = convolution.reshape(-1, len(steps)) @ impulses.reshape(len(steps), -1)
        spread = flat.reshape(KNOTS, *impulses.shape).swapaxes(1, 2)
        return spread.reshape(KNOTS * impulses.shape[1], -1)


class Forecast(NamedTuple):
    """What follows from the last plan, and from changing its knots."""

    rows: Float[Array, "horizon row"]
    slopes: Float[Array, "knot*action horizon*row"]

    def effect(self, plans: Plans) -> Rows:
        return (plans.reshape(len(plans), -1) @ self.slopes).reshape(-1, *self.rows.shape)

    def __call__(self, plans: Plans) -> Rows:
        return self.rows + self.effect(plans)


def roll_out(
    slopes: Float[Array, "action+state observation"],
    moved: Callable[[Array, Array, Array], Array],
    gain: Float[Array, "state action"],
    state: Float[Array, " state"],
    commands: Float[Array, "horizon action"],
    outside: Float[Array, "horizon observation"],
) -> Float[Array, "horizon 1+action observation+action"]:
    """The actions and observations under `commands`, then their responses to an impulse of each.

    `outside` adds the changes that do not come from the `slopes`.
    """
    horizon, actions = commands.shape
    impulses = np.zeros((horizon, actions, actions), np.float32)
    impulses[0] = np.eye(actions)
    commands = jnp.hstack([commands[:, None], impulses])
    direct = commands @ slopes[:actions] + np.eye(1 + actions, 1, dtype="f") * outside[:, None]
    # One product gives the action under feedback, and the change that follows.
    both = jnp.hstack([-gain, slopes[actions:] - gain @ slopes[:actions]]).T

    def step(states: Array, given: Array) -> tuple[Array, Array]:
        taken, change = jnp.split(given + (states[:, None] * both).sum(-1), [actions], axis=1)
        states = moved(states, taken, change)
        return states, states[:, : len(both)]

    first = jnp.vstack([state, jnp.zeros((actions, len(state)))])
    return jax.lax.scan(step, first, jnp.concatenate([commands, direct], axis=-1))[1]


def gaussian_denoiser(
    mean: Float[Array, "knot action"], spread: Float[Array, "*#action"]
) -> Callable[[Plans, Float[Array, ""]], Plans]:
    """The exact denoiser of Eq. 6 for Gaussian plans. The first candidate is the last plan."""

    def denoise(plans: Plans, angle: Array) -> Plans:
        signal, noise = jnp.cos(angle), jnp.sin(angle)
        trust = signal * spread**2 / ((signal * spread) ** 2 + noise**2)
        fresh = np.arange(len(plans))[:, None, None] > 0
        return (mean + trust * (plans - signal * mean)) * fresh

    return denoise


def newton_step(
    slopes: Float[Array, "unknown horizon*row"], gradient: Rows, curvature: Rows
) -> Float[Array, " unknown"]:
    hessian = (slopes * curvature.ravel()) @ slopes.T
    same = jnp.eye(len(hessian))
    damped = hessian + _DAMPING * same * (hessian + _DAMPING)
    return -solve_positive(damped, (slopes @ gradient.ravel())[:, None])[0][:, 0]


def refine(
    forecast: Forecast,
    risk: Callable[[Rows], Float[Array, "*batch"]],
    rise: Callable[[Rows, Rows], Float[Array, "*batch"]],
    curvature: Callable[[Rows], Rows],
    plans: Plans,
) -> Plans:
    """Take the best of the plans down its risk by Gauss-Newton steps, none of which raises it.

    Plans are compared by the `rise` in risk from a change of rows. Near the optimum their whole
    risks differ by less than rounding, and each runtime would choose differently.
    """
    first = rise(forecast.rows, forecast.effect(plans)).argmin()
    best, lengths = (np.arange(len(plans)) == first)[:, None, None], jnp.asarray(_LENGTHS)

    def step(now: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        plan, rows = now
        move = newton_step(forecast.slopes, jax.grad(risk)(rows), curvature(rows))
        move = jnp.where(jnp.isfinite(move.sum()), move, 0).reshape(plan.shape)
        effect = forecast.effect(move[None])[0]
        length = lengths[rise(rows, lengths[:, None, None] * effect).argmin()]
        return (plan + length * move, rows + length * effect), None

    plan = (best * plans).sum(0)
    (plan, _), _ = jax.lax.scan(step, (plan, forecast(plan[None])[0]), length=_NEWTON_STEPS)
    return jnp.where(best, plan, plans)
