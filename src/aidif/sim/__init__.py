"""Simulated machines whose physics change on a schedule, with teachers and log collection."""

from typing import TYPE_CHECKING

from aidif._util.lazy import lazy_names

if TYPE_CHECKING:
    from aidif.sim.physics import Physics
    from aidif.sim.shifted import Shifted
else:
    __getattr__, __dir__ = lazy_names(__name__, {"Physics": "physics", "Shifted": "shifted"})

__all__ = ["Physics", "Shifted"]
