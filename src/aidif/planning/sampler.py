"""The diffusion process and its samplers: Eq. 5–7 and 15.

Noise levels are angles: a plan at `angle` is cos(angle)·clean + sin(angle)·noise. That is the
cosine schedule with ᾱ = cos², and it lets one denoiser serve any number of steps.
"""

from collections.abc import Callable
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_LONGEST_UNROLLED = 5

Plans = Float[Array, "candidates horizon action"]
Denoise = Callable[[Plans, Float[Array, ""]], Plans]
"""From noisy plans and their angle to the predicted clean plans."""


def diffuse(clean: Float[Array, "..."], noise: Float[Array, "..."], angle: Array) -> Array:
    """Eq. 5, taken in one jump."""
    return jnp.cos(angle) * clean + jnp.sin(angle) * noise


def reverse_step(noisy: Plans, clean: Plans, angle: Array, to: Array, noise: Plans | None) -> Plans:
    """Eq. 6 and 7 given fresh `noise`; without it, the deterministic DDIM step."""
    implied = (noisy - jnp.cos(angle) * clean) / jnp.sin(angle)
    if noise is None:
        return diffuse(clean, implied, to)
    kept = jnp.tan(to) * jnp.cos(angle) / jnp.sin(angle)
    return diffuse(clean, kept * implied + jnp.sqrt(1 - kept**2) * noise, to)


def sample(
    denoise: Denoise,
    noise: Float[Array, "draws candidates horizon action"],
    steps: int,
    guide: Callable[[Plans], Plans] = lambda plans: plans,
    guided_steps: int = 0,
) -> Plans:
    """Denoise `noise[0]` in `steps` steps, the last `guided_steps` of which `guide` corrects.

    With one draw of noise this is DDIM; with one per step it is DDPM.
    """
    angles = np.linspace(np.pi / 2, 0, steps + 1, dtype=np.float32)
    fresh = jnp.roll(noise, -1, axis=0) if len(noise) > 1 else None

    def run(plans: Plans, part: slice, correct: Callable[[Plans], Plans]) -> Plans:
        def step(plans: Plans, inputs: tuple[Array, Array, Plans | None]) -> tuple[Plans, None]:
            angle, to, noise = inputs
            return reverse_step(plans, correct(denoise(plans, angle)), angle, to, noise), None

        inputs = jax.tree.map(lambda x: x[part], (angles[:-1], angles[1:], fresh))
        if len(inputs[0]) > _LONGEST_UNROLLED:
            return jax.lax.scan(step, plans, inputs)[0]
        for index in range(len(inputs[0])):
            plans = step(plans, jax.tree.map(itemgetter(index), inputs))[0]
        return plans

    free = max(steps - guided_steps, 0)
    return run(run(noise[0], slice(free), lambda plans: plans), slice(free, None), guide)
