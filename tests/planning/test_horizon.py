import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aidif.planning.goals.regulation import Penalty
from aidif.planning.horizon import KNOTS, Forecast, Knots, refine, roll_out
from aidif.planning.limits import Limits

HORIZON = 40
SLOPES = jnp.array([[0.5], [0.1], [0.2], [0.3]])
"""An unstable machine: from its action, its level, its last action and its last change."""


def path(commands):
    def moved(states, actions, changes):
        return jnp.hstack([states[:, :1] + changes, actions, changes])

    gain, start = jnp.array([[0.6], [0.1], [0.4]]), jnp.array([1.0, 0, 0])
    return roll_out(SLOPES, moved, gain, start, commands, jnp.zeros((HORIZON, 1)))


@jax.jit
def forecast_of(plan):
    knots = Knots.over(HORIZON)
    rows = path(knots.basis @ plan)
    return Forecast(rows[:, 0], knots.responses(rows[:, 1:]))


@given(st.integers(0, 99))
def test_a_forecast_of_other_knots_is_their_rollout(seed):
    plan, move = np.random.default_rng(seed).normal(size=(2, KNOTS, 1))
    np.testing.assert_allclose(
        forecast_of(plan)(move[None])[0], forecast_of(plan + move).rows, atol=1e-4
    )


def test_refining_a_quadratic_risk_gives_least_squares():
    forecast = forecast_of(jnp.zeros((KNOTS, 1)))

    def risk(rows):
        return ((rows - 0.3) ** 2).sum((-2, -1)) / 2

    def rise(rows, change):
        return risk(rows + change) - risk(rows)

    plans = refine(forecast, risk, rise, jnp.ones_like, jnp.zeros((1, KNOTS, 1)))
    exact = np.linalg.lstsq(forecast.slopes.T, np.ravel(0.3 - forecast.rows))[0]
    np.testing.assert_allclose(plans.ravel(), exact, atol=1e-3)


@pytest.mark.parametrize("size", [1, 1e-3, 1e-7])
def test_a_rise_in_risk_is_exact_however_small_the_change(size):
    centre, rows, change = np.random.default_rng(0).normal(size=(3, HORIZON, 3)).astype("f")
    ones, change = np.ones_like(rows), np.float32(size) * change
    penalty = Penalty(centre, 50 * ones, 0.02 * ones[0], -ones, ones, 30 * ones)
    with jax.enable_x64():
        exact, start = jax.tree.map(np.float64, (penalty, rows))
        expected = float(exact(start + change) - exact(start))
    assert penalty.rise(rows, change) == pytest.approx(expected, rel=1e-4)


@given(st.lists(st.floats(-5, 5), min_size=8, max_size=8), st.sampled_from([0.0, 0.5, 1.0]))
def test_a_plan_keeps_to_levels_and_to_a_rate_limit_together(wishes, previous):
    limits = Limits(jnp.zeros(1), jnp.ones(1), jnp.full(1, 0.6), jnp.array([[0], [0.5], [1]]))
    plan = jax.jit(Limits.clip)(limits, np.array(wishes)[:, None], np.array([previous]), True)
    assert set(np.ravel(plan)) <= {0, 0.5, 1}
    assert np.abs(np.diff(np.ravel(plan), prepend=previous)).max() <= 0.6
