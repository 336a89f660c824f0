"""Lines 10–12 of Algorithm 1: sample guided plans, score them, and choose one (Eq. 18)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif.config import PlannerConfig
from aidif.planning.free_energy import FreeEnergy
from aidif.planning.guidance import descend
from aidif.planning.sampler import Denoise, Plans, sample


def noise_shape(config: PlannerConfig, horizon: int, actions: int) -> tuple[int, int, int, int]:
    return (config.denoising_steps if config.ancestral else 1, config.candidates, horizon, actions)


def choose_plan(
    denoise: Denoise,
    score: Callable[[Plans], FreeEnergy],
    feasible: Callable[[Plans], Plans],
    noise: Float[Array, "draws candidates horizon action"],
    config: PlannerConfig,
) -> tuple[Float[Array, "horizon action"], FreeEnergy]:
    """Return the best plan and its free energy. `feasible` brings plans within the limits."""

    def guide(plans: Plans) -> Plans:
        steps = min(config.guidance_rollout, config.horizon or plans.shape[1])
        head = descend(
            lambda head: score(head).total(config.information_weight),
            feasible(plans[:, :steps]),
            config.guidance_scale * np.geomspace(1, config.guidance_taper, len(plans)),
        )
        return jnp.concatenate([head, plans[:, steps:]], axis=1)

    plans = sample(denoise, noise, config.denoising_steps, guide, config.guided_steps)
    plans = feasible(plans[:, : config.horizon])
    energy = score(plans[:, : config.scoring_rollout])
    best = energy.total(config.information_weight).argmin()
    return plans[best], jax.tree.map(lambda term: term[best], energy)
