from itertools import pairwise, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aidif.belief import hazard, regimes
from aidif.belief.smoothing import smooth

SHARES = np.array([0.5, 0.3, 0.2])


def successors(shares):
    others = shares * (1 - np.eye(len(shares)))
    return others / others.sum(1, keepdims=True)


def enumerate_paths(likelihood, rate, shares):
    """Every path's joint probability with the data. A path starts one step before it."""
    moves = (1 - rate) * np.eye(3) + rate * successors(shares)
    paths = np.array(list(product(range(3), repeat=len(likelihood) + 1)))
    weights = shares[paths[:, 0]]
    for step, (before, after) in enumerate(pairwise(paths.T)):
        weights = weights * moves[before, after] * likelihood[step, after]
    return paths, weights


@given(st.integers(0, 1_000), st.floats(1e-4, 0.5))
def test_filter_matches_enumeration(seed, rate):
    log_likelihood = 2 * np.random.default_rng(seed).standard_normal((6, 3))
    log_joint = regimes.without_recent_change(jnp.log(SHARES))
    for row in jnp.asarray(log_likelihood):
        log_joint = regimes.correct(regimes.predict(log_joint, rate, jnp.asarray(SHARES)), row)

    paths, weights = enumerate_paths(np.exp(log_likelihood), rate, SHARES)
    weights /= weights.sum()
    recent = np.diff(paths)[:, -regimes.RECENT :].any(1)
    assert np.exp(regimes.marginal(log_joint)) == pytest.approx(
        np.bincount(paths[:, -1], weights), abs=1e-5
    )
    change = jax.nn.sigmoid(regimes.change_log_odds(log_joint))
    assert change == pytest.approx(weights[recent].sum(), abs=1e-5)


def test_smoother_matches_enumeration_and_stops_at_episode_starts():
    log_likelihood = np.random.default_rng(0).standard_normal((5, 3))
    paths, weights = enumerate_paths(np.exp(log_likelihood), 0.1, np.ones(3) / 3)
    exact = [np.bincount(column, weights) / weights.sum() for column in paths.T[1:]]
    twice = jnp.tile(jnp.asarray(log_likelihood), (2, 1))
    np.testing.assert_allclose(
        np.exp(smooth(twice, jnp.arange(10) % 5 == 0, 0.1)), exact * 2, atol=1e-5
    )


def test_hazard_posterior_matches_enumeration():
    log_likelihood = 3 * np.random.default_rng(1).standard_normal((6, 3))
    bank = start = hazard.start(0.01, jnp.asarray(SHARES))
    for row in jnp.asarray(log_likelihood):
        bank = hazard.update(bank, row, jnp.asarray(successors(SHARES)))
    evidence = [enumerate_paths(np.exp(log_likelihood), h, SHARES)[1].sum() for h in hazard.GRID]
    exact = np.asarray(start.weights) * evidence
    np.testing.assert_allclose(bank.weights, exact / exact.sum(), atol=1e-4)


@pytest.mark.parametrize("dwell", [20, 2_000])
def test_hazard_is_learned_from_weak_evidence(dwell):
    truth = np.arange(60_000) // dwell % 2
    signal = truth + np.random.default_rng(0).standard_normal(len(truth))
    log_likelihood = -0.5 * (signal[:, None] - np.arange(2)) ** 2
    bank, _ = jax.lax.scan(
        lambda bank, row: (hazard.update(bank, row, 1 - jnp.eye(2)), None),
        hazard.start(0.005, jnp.ones(2) / 2),
        log_likelihood,
    )
    assert 0.5 < bank.hazard * dwell < 2
