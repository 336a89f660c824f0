import jax.numpy as jnp
import numpy as np
import pytest

from aidif.belief.state import Gaussian, correct


def test_matches_a_kalman_filter():
    decay, process, sensor = np.diag([0.9, 0.5]), np.diag([0.1, 0.3]), np.diag([0.2, 0.05])
    mean, covariance = np.zeros(2), np.eye(2)
    ours, a, q, r = Gaussian(jnp.zeros(2), jnp.ones(2)), *map(jnp.diag, (decay, process, sensor))
    for observation in np.random.default_rng(0).standard_normal((30, 2)):
        mean, covariance = decay @ mean, decay @ covariance @ decay.T + process
        gain = covariance @ np.linalg.inv(covariance + sensor)
        mean, covariance = mean + gain @ (observation - mean), covariance - gain @ covariance

        reading = Gaussian(a * ours.mean, a**2 * ours.variance + q + r)
        ours = correct(reading, jnp.asarray(observation), r)
        assert ours.mean == pytest.approx(mean, abs=1e-5)
        assert ours.variance == pytest.approx(np.diag(covariance), abs=1e-6)


def test_an_exact_sensor_is_believed():
    assert correct(Gaussian(jnp.zeros(1), jnp.ones(1)), jnp.array([3.0]), jnp.zeros(1)).mean == 3
