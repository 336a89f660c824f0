"""Telling one training from another, so that only the same job resumes."""

from importlib.metadata import version
from typing import Any

from aidif._util.digests import digest
from aidif.data.episodes import Logs


def fingerprint(logs: Logs, *settings: Any) -> str:
    """Changes with any logged value, and with any array or setting given."""
    steps = [
        (
            e.observations,
            e.actions,
            e.rewards,
            e.regimes,
            e.disturbances,
            e.set_points,
            e.terminated,
        )
        for e in logs.episodes
    ]
    return digest(version("aidif"), repr(logs), steps, settings)[:16]
