"""A network together with its optimiser's state."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import equinox as eqx
import jax
import optax

Network = TypeVar("Network")


def adam(rate: float, steps: int | None = None, weight_decay: float = 0.0) -> Any:
    """Adam with clipped gradients. Given `steps`, the rate warms up and then decays."""
    schedule = rate
    if steps is not None:
        schedule = optax.warmup_cosine_decay_schedule(0, rate, steps // 50, steps + 1, rate / 50)
    return optax.chain(
        optax.clip_by_global_norm(1.0), optax.adamw(schedule, b2=0.99, weight_decay=weight_decay)
    )


class Learner(eqx.Module, Generic[Network]):
    network: Network
    moments: Any
    optimiser: Any = eqx.field(static=True)

    @staticmethod
    def start(network: Network, optimiser: Any) -> "Learner[Network]":
        return Learner(network, jax.jit(optimiser.init)(network), optimiser)

    def descend(self, loss: Callable[[Network], tuple[Any, Any]]) -> tuple["Learner[Network]", Any]:
        """Take one step down `loss`, which returns its value and anything else to hand back."""
        gradient, extras = jax.grad(loss, has_aux=True)(self.network)
        updates, moments = self.optimiser.update(gradient, self.moments, self.network)
        return Learner(eqx.apply_updates(self.network, updates), moments, self.optimiser), extras
