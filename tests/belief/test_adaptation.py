import jax
import jax.numpy as jnp
import numpy as np

from aidif.belief import adaptation
from aidif.belief.state import Gaussian

SPACE, KNOWN = adaptation.Space(jnp.eye(2), jnp.full(2, -3.0), jnp.full(2, 3.0)), jnp.zeros(2)


def follow(latents):
    """Track a latent that is seen through a new random linear map at each step."""
    random = np.random.default_rng(0)
    maps = random.standard_normal((len(latents), 2, 5))
    seen = np.einsum("tl,tlc->tc", latents, maps) + 0.2 * random.standard_normal((len(latents), 5))

    def step(track, inputs):
        matrix, observation = inputs
        track = adaptation.update(
            track,
            SPACE,
            lambda guesses: Gaussian(guesses @ matrix, jnp.full((len(guesses), 5), 0.04)),
            lambda guess: jnp.sum(observation**2 - (observation - guess.mean) ** 2) / 0.08,
            observation,
            KNOWN,
        )
        return track, (track.latent, track.trust)

    return jax.lax.scan(step, adaptation.start(SPACE, KNOWN), (maps, seen))[1]


def test_an_unknown_latent_is_found_and_then_let_go():
    latents, trust = follow(np.repeat([[0, 0], [1, -0.5], [0, 0]], 100, 0))
    assert trust[:100].mean() < 0.02
    assert trust[105:200].min() == 1
    assert abs(latents[120:200] - jnp.array([1, -0.5])).max() < 0.1
    assert trust[205:].mean() < 0.02


def test_a_drift_is_followed():
    truth = np.linspace([0, 0], [2, 1], 300)
    assert abs(follow(truth)[0] - truth)[100:].max() < 0.2
