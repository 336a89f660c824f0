"""Simulated machines whose physics change on a schedule, with teachers and log collection."""

from aidif.sim.physics import Physics
from aidif.sim.shifted import Shifted

__all__ = ["Physics", "Shifted"]
