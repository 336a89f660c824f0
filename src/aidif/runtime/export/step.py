"""The step as every export presents it: named arrays in, and named arrays out."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from aidif.runtime.controller import Controller


def input_shapes(controller: Controller, preview: bool) -> dict[str, jax.ShapeDtypeStruct]:
    """With `preview`, targets and disturbances have a row for each step that a plan looks ahead."""
    actions = (len(controller.action_names),)
    shapes = {
        "state": (controller.packing.size,),
        "observation": (len(controller.observation_names),),
        "applied": actions,
        "fallback": actions,
        "noise": controller.noise_shape,
    }
    outside = {
        "targets": (controller.preview, len(controller.targets)),
        "disturbances": (controller.preview + 1, len(controller.disturbance_names)),
    }
    shapes |= {name: shape[not preview :] for name, shape in outside.items() if shape[1]}
    return {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in shapes.items()}


def target_channels(controller: Controller) -> list[int]:
    return [int(term.channel) for term in controller.goal.targets]


def origins(controller: Controller) -> dict[str, np.ndarray]:
    """What to subtract from inputs before `named_step`, for those that need it."""
    observed, outside = np.split(controller.origin, [len(controller.observation_names)])
    aimed = observed[target_channels(controller)]
    found = {"observation": observed, "disturbances": outside, "targets": aimed}
    return {name: origin for name, origin in found.items() if origin.any()}


def named_step(controller: Controller, **inputs: Array) -> dict[str, Array]:
    for name in ("targets", "disturbances"):
        inputs[name] = jnp.atleast_2d(inputs.get(name, jnp.zeros(0)))
    packed = controller.step(**inputs)
    state = controller.packing.unpack(packed)
    return {
        "action": state.decision.plan[0],
        "next_state": packed,
        "belief": state.percept.regimes,
        "surprise": state.percept.surprise,
        "changed": state.percept.changed,
        "unknown": state.percept.unknown,
        "fault": state.decision.fault,
        "plan_left": state.decision.left,
    } | ({} if state.screen is None else {"faults": state.screen.kinds})
