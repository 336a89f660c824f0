import jax
import jax.numpy as jnp
import numpy as np
import pytest

from aidif.planning.guidance import classifier_free, conditioning_weight, descend
from aidif.planning.sampler import sample


def gaussian_denoiser(mean, spread):
    def denoise(noisy, angle):
        signal, noise = jnp.cos(angle), jnp.sin(angle)
        return mean + signal * spread**2 / (signal**2 * spread**2 + noise**2) * (
            noisy - signal * mean
        )

    return denoise


def noise(draws):
    return jax.random.normal(jax.random.key(0), (draws, 4_000, 2, 1))


@pytest.mark.parametrize("draws", [1, 300], ids=["DDIM", "DDPM"])
def test_samples_an_analytic_gaussian(draws):
    plans = sample(gaussian_denoiser(0.3, 0.5), noise(draws), 300)
    assert plans.mean() == pytest.approx(0.3, abs=0.015)
    assert plans.std() == pytest.approx(0.5, abs=0.015)


def test_classifier_free_guidance_extrapolates_the_mean():
    conditional, unconditional = gaussian_denoiser(0.3, 0.5), gaussian_denoiser(0.1, 0.5)
    plans = sample(
        lambda x, angle: classifier_free(
            conditional(x, angle), unconditional(x, angle), jnp.float32(2)
        ),
        noise(1),
        100,
    )
    assert plans.mean() == pytest.approx(0.7, abs=0.02)


def test_conditioning_weight_spans_its_range_with_entropy():
    assert conditioning_weight(jnp.array([1.0, 0, 0]), 0.5, 2.0) == pytest.approx(0.5)
    assert conditioning_weight(jnp.ones(3) / 3, 0.5, 2.0) == pytest.approx(2.0)


def test_guidance_lowers_the_energy_of_samples():
    def energy(plans):
        return ((plans - 1) ** 2).sum((1, 2))

    denoise = gaussian_denoiser(0.0, 0.5)
    guided = sample(denoise, noise(1), 4, lambda plans: descend(energy, plans, 0.2), 2)
    assert np.all(energy(guided) < energy(sample(denoise, noise(1), 4)) + 1e-6)
