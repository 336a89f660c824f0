"""What a controller is given at each step, and what it carries to the next."""

from typing import Any, NamedTuple

from jaxtyping import Array, Bool, Float, Int

from aidif.agent import faults, perception
from aidif.planning.free_energy import FreeEnergy
from aidif.planning.limits import Limits


class Decision(NamedTuple):
    plan: Float[Array, "horizon action"]
    """In the log's units. Its first row is the action to take."""
    left: Int[Array, ""]
    """How many of its rows were planned. Faults use them up, and the fallback fills in."""
    fault: Bool[Array, ""]
    energy: FreeEnergy


class State(NamedTuple):
    acted: Bool[Array, ""]
    decision: Decision
    percept: perception.Percept
    belief: perception.Belief
    memory: Any
    """Whatever else the model's way of planning needs."""
    screen: faults.Screen | None
    """Present when the model has a guard."""


class Orders(NamedTuple):
    """The goal and the limits in force, which may have changed since training."""

    preference: Any
    """Of the kind that the model was trained with."""
    limits: Limits
    """In the log's units."""


class Inputs(NamedTuple):
    observation: Float[Array, " observation"]
    applied: Float[Array, " action"]
    """The action that led to the observation. NaN stands for the one last returned."""
    disturbances: Float[Array, "ahead disturbance"]
    """Now and at the coming steps. The last row is held."""
    targets: Float[Array, "ahead target"]
    """Scaled, for the next observation and those after it. The last row is held."""
    fallback: Float[Array, " action"]
    noise: Float[Array, "draws candidates length action"]
    orders: Orders


class Previous(NamedTuple):
    """The last action, scaled, from which moves and rate limits count."""

    action: Float[Array, " action"]
    known: Bool[Array, ""]
