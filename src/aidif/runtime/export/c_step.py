"""The step for C, which cannot raise an error: what `act` refuses is made safe, and reported."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif.agent.step import credible
from aidif.runtime.controller import Controller
from aidif.runtime.export.step import named_step, target_channels

_SLACK = 1e-4
"""Of a target's range. A target this near to it is not reported."""


def guarded_step(controller: Controller, **inputs: Array) -> dict[str, Array]:
    applied, asked = inputs["applied"], inputs.get("targets")
    told = credible(controller.model, applied)
    held = jnp.where(told, applied, controller.packing.unpack(inputs["state"]).decision.plan[0])
    inputs["fallback"] = jnp.where(jnp.isnan(inputs["fallback"]), held, inputs["fallback"])
    notes = {"applied_ignored": (~told & ~jnp.isnan(applied)).any()}
    if asked is not None:
        inputs["targets"], notes["target_limited"] = _within_logs(controller, asked)
    outputs = named_step(controller, **inputs)
    return outputs | notes | {"regime": outputs["belief"].argmax()}


def _within_logs(
    controller: Controller, targets: Float[Array, "*ahead target"]
) -> tuple[Float[Array, "*ahead target"], Array]:
    """The nearest targets that `set_target` accepts, and whether any had to move."""
    channels, angles = target_channels(controller), dict(controller.world.machine.angles)
    columns, moved = [], []
    for slot, channel in enumerate(channels):
        name, target = controller.observation_names[channel], targets[..., slot]
        low, high = np.array(controller.target_ranges[name]) - controller.origin[channel]
        if turn := angles.get(name):
            near = target - turn * jnp.round((target - (low + high) / 2) / turn)
            allowed = target + (jnp.clip(near, low, high) - near) * (high - low <= 0.9 * turn)
        else:
            allowed = jnp.clip(target, low, high)
        columns.append(allowed)
        moved.append((abs(allowed - target) > _SLACK * (high - low)).any())
    return jnp.stack(columns, -1), jnp.stack(moved).any()
