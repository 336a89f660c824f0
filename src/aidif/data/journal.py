"""The log that `aidif run` keeps: CSV, in which each channel's heading begins with its role."""

from collections.abc import Sequence

from aidif.data.machine import Machine

OPENING = ("time", "aidif_mode")
"""The first headings, by which such a log is known."""


def journal_headings(machine: Machine, targets: Sequence[str]) -> list[str]:
    """Text comes last, so a line that is cut short inside a number lacks cells."""

    def headed(role: str, names: Sequence[str]) -> list[str]:
        return [f"{role}.{machine.label(name)}" for name in names]

    return [
        *OPENING,
        *headed("observation", machine.observation_names),
        *headed("disturbance", machine.disturbance_names),
        "quality",
        *headed("action", machine.action_names),
        *headed("target", targets),
        *headed("proposed", machine.action_names),
        *("missed", "regime", "fault"),
    ]
