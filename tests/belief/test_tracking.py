import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aidif._util.linear_algebra import solve_positive
from aidif.belief import tracking

PRIOR = tracking.Prior(
    jnp.eye(2, 3),
    jnp.diag(jnp.array([1e-6, 1e-6, 1e-7])),
    jnp.array([[0.05, -0.05, 0], [-0.05, 0.05, 0], [0, 0, 0.01]]),
    jnp.array([-1, -1, -1e6]),
    jnp.array([2, 2, 1e6]),
    1,
)


@jax.jit
def track(latents, actions, noise):
    """Two regimes whose gains are 1 and 2, and a bias."""

    def step(tracker, given):
        latent, action, error = given
        effects = jnp.stack([action, 2 * action, jnp.ones(1)])
        sighting = tracking.Sighting(
            latent @ effects + error, effects, 0.05**2 * jnp.eye(1), action**2
        )
        tracker = tracking.update(tracker, PRIOR, sighting)
        return tracker, tracker.latent

    first = tracking.start(PRIOR, jnp.array([0.5, 0.5]))
    return jax.lax.scan(step, first, (latents, actions, noise))[1]


@given(st.floats(0, 1), st.floats(-1, 1), st.integers(0, 99))
def test_any_blend_and_bias_are_found(blend, bias, seed):
    random = np.random.default_rng(seed)
    latents = np.repeat([[1, 0, 0], [1 - blend, blend, bias]], [50, 250], axis=0)
    found = track(latents, random.uniform(-1, 1, (300, 1)), random.normal(0, 0.05, (300, 1)))
    assert np.median(found[30:50], 0) == pytest.approx(latents[0], abs=0.01)
    assert found[250:].mean(0) == pytest.approx(latents[-1], abs=0.07)


@given(st.sampled_from([1, 2, 7]), st.integers(0, 99))
def test_elimination_agrees_with_lapack(size, seed):
    root, right = np.random.default_rng(seed).normal(size=(2, size, size))
    matrix = root @ root.T + np.eye(size)
    solved, log_volume = jax.jit(solve_positive)(matrix, right)
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, right), atol=1e-4)
    assert log_volume == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-4)


@pytest.mark.parametrize("scale", [1e-8, 1e4, 1e8])
def test_elimination_is_as_exact_in_any_units(scale):
    root, right = np.random.default_rng(0).normal(size=(2, 7, 7))
    matrix = scale * (root @ root.T + np.eye(7))
    solved = jax.jit(solve_positive)(matrix, scale * right)[0]
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, scale * right), atol=1e-5)
