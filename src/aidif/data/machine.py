"""The machine that a model was trained for: its channels, regimes, units and sample period."""

from collections.abc import Mapping
from typing import Any

from aidif.config import settings
from aidif.data.episodes import Logs
from aidif.data.recording import numbered
from aidif.data.timing import SAME_PERIOD
from aidif.errors import AidifError


@settings
class Machine:
    observation_names: tuple[str, ...]
    action_names: tuple[str, ...]
    regime_names: tuple[str, ...]
    sample_period: float | None = None
    units: tuple[tuple[str, str], ...] = ()
    disturbance_names: tuple[str, ...] = ()
    angles: tuple[tuple[str, float], ...] = ()
    """Each observation that wraps, with one full turn in its units."""

    @staticmethod
    def of(logs: Logs) -> "Machine":
        return Machine(
            logs.observation_names,
            logs.action_names,
            logs.regime_names,
            logs.sample_period,
            tuple(logs.units.items()),
            logs.disturbance_names,
            tuple(logs.angles.items()),
        )

    @property
    def discovered(self) -> bool:
        """Whether the regimes were found in logs without labels, and so have only numbers."""
        return self.regime_names == numbered("regime", len(self.regime_names))

    @property
    def reading_names(self) -> tuple[str, ...]:
        """All that is measured."""
        return self.observation_names + self.disturbance_names

    @property
    def roles(self) -> dict[str, Any]:
        """The channels' roles, as `Scaling` takes them."""
        turns = tuple((self.observation_names.index(name), turn) for name, turn in self.angles)
        return {"disturbances": len(self.disturbance_names), "turns": turns}

    def label(self, channel: str) -> str:
        """The channel's name, with its unit if known."""
        unit = dict(self.units).get(channel)
        return f"{channel} [{unit}]" if unit else channel

    def check_logs(self, logs: Logs) -> None:
        """Refuse logs with other channels, other units or another sample period."""
        for kind in ("observation", "action", "disturbance"):
            mine, theirs = getattr(self, f"{kind}_names"), getattr(logs, f"{kind}_names")
            unnamed = numbered(kind, len(mine)) in (mine, theirs) and len(mine) == len(theirs)
            if not unnamed and [*map(str.casefold, mine)] != [*map(str.casefold, theirs)]:
                raise AidifError(
                    f"the logs' {kind}s are {', '.join(theirs) or '(none)'}; "
                    f"the model was trained on: {', '.join(mine) or '(none)'}"
                )
        self.check_units(logs.units)
        mine, theirs = self.sample_period, logs.sample_period
        if mine and theirs and abs(theirs / mine - 1) > SAME_PERIOD:
            raise AidifError(
                f"the logs' sample period is {theirs:.4g} s and the model's {mine:.4g} s; "
                "resample the logs"
            )

    def check_units(self, units: Mapping[str, str]) -> None:
        known = {name.casefold(): unit for name, unit in self.units}
        for name, unit in units.items():
            if (expected := known.get(name.casefold(), unit)).casefold() != unit.casefold():
                raise AidifError(f"{name} is in {unit}, but the model was trained on {expected}")
