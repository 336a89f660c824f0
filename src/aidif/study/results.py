"""Tables from the study's raw results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from aidif._util.intervals import Estimate, across_seeds
from aidif.pages.page import Table
from aidif.study import experiments as names
from aidif.study.experiments import DEFAULT, PAPER, Test

PUBLISHED = {
    names.LABELLED: (390.97, 236.85, 1100.56),
    names.UNLABELLED: (194.16, 175.41, 750.00),
    names.DIFFUSER_NOMINAL: (390.97, 8.58, 825.11),
    names.DIFFUSER_MIXED: (352.30, -29.22, 456.66),
    names.IQL: (88.96, -52.85, 89.88),
}
"""The paper's Table 1: steps 0–99, steps 100–199, and the total."""
ROWS = (*PUBLISHED, names.RMA, names.TOLD)
BEFORE, DURING, TOTAL = slice(0, 1), slice(1, 2), slice(None)
_D4RL_RANDOM, _D4RL_EXPERT = -280.178953, 12_135.0
_SCORES = ("Steps 0–99", "Steps 100–199", "Total", "Falls", "Stuck")


@dataclass(frozen=True)
class Results:
    raw: dict[str, Any]

    @property
    def styles(self) -> list[str]:
        """The main one last."""
        return sorted({run["style"] for run in self.raw["runs"]})

    def records(self, name: str, test: str = DEFAULT.name, style: str = "") -> list[dict[str, Any]]:
        """One for each training seed, in order."""
        runs = [
            r
            for r in self.raw["runs"]
            if (r["name"], r["style"]) == (name, style or self.styles[-1])
        ]
        return [
            r["tests"][test] for r in sorted(runs, key=lambda r: r["seed"]) if test in r["tests"]
        ]

    def returns(
        self, name: str, test: str = DEFAULT.name, window: slice = TOTAL, style: str = ""
    ) -> Float[np.ndarray, "seed episode"]:
        records = self.records(name, test, style)
        return np.array([np.array(record["returns"])[:, window].sum(1) for record in records])

    def test_for(self, name: str, style: str) -> str:
        """On the paper's own kind of logs, AIDIF runs with the paper's own settings."""
        as_published = style != "varied" and name in (names.LABELLED, names.UNLABELLED)
        return PAPER.name if as_published else DEFAULT.name

    def comparison(self, style: str) -> Table:
        rows = [
            (
                name,
                len(records),
                *self._scores(name, self.test_for(name, style), style),
                " / ".join(f"{figure:,.0f}" for figure in PUBLISHED.get(name, ())),
            )
            for name in ROWS
            if (records := self.records(name, self.test_for(name, style), style))
        ]
        for name in ROWS:
            records = self.records(name, DEFAULT.name, style)
            if records and self.test_for(name, style) != DEFAULT.name:
                scores = self._scores(name, DEFAULT.name, style)
                rows.append((f"{name}, default settings", len(records), *scores, ""))
        return Table((f"On {style} logs", "Seeds", *_SCORES, "Published"), rows)

    def ablations(self, tests: Sequence[Test], name: str = names.LABELLED) -> Table:
        rows = []
        for test in tests:
            if records := self.records(name, test.name):
                detection = (
                    [record[key] for record in records if record[key] is not None]
                    for key in ("median_delay", "false_alarms_per_1000")
                )
                figures = (f"{np.median(values):.3g}" if values else "–" for values in detection)
                rows.append((test.name, len(records), *self._scores(name, test.name), *figures))
        return Table(("Setting", "Seeds", *_SCORES, "Median delay", "False alarms per 1,000"), rows)

    def other_tasks(self) -> Table:
        rows = []
        for name in ROWS:
            if self.records(name, names.STATIONARY.name):
                score = self.returns(name, names.STATIONARY.name) - _D4RL_RANDOM
                totals = [
                    across_seeds(self.returns(name, test.name)) for test in names.OTHER_SHIFTS
                ]
                tests = (*names.OTHER_SHIFTS, names.STATIONARY)
                failures = (_share(self.records(name, t.name), "falls", "stuck") for t in tests)
                normalised = across_seeds(100 * score / (_D4RL_EXPERT - _D4RL_RANDOM))
                rows.append((name, *totals, normalised, " / ".join(failures)))
        shifts = (f"Total, {test.name}" for test in names.OTHER_SHIFTS)
        return Table(
            ("Controller", *shifts, "Stationary, D4RL-normalised", "Failures in each"), rows
        )

    def competence(self) -> Table:
        teacher, rows = self.returns(names.TOLD, window=BEFORE), []
        for name in (names.DIFFUSER_NOMINAL, "IQL, nominal logs", "RMA-style, nominal logs"):
            if (own := self.returns(name, window=BEFORE)).size and teacher.size:
                rows.append((name, across_seeds(own), f"{own.mean() / teacher.mean():.0%}"))
        return Table(("Baseline", "Steps 0–99", "Of the nominal teacher"), rows)

    def costs(self) -> Table:
        runs = [
            r for r in self.raw["runs"] if r["style"] == self.styles[-1] and "core_minutes" in r
        ]
        minutes = {
            r["name"]: [s["core_minutes"] for s in runs if s["name"] == r["name"]] for r in runs
        }
        return Table(
            ("Training", "Core-minutes"), [(k, f"{np.median(v):.1f}") for k, v in minutes.items()]
        )

    def _scores(self, name: str, test: str, style: str = "") -> tuple[Estimate | str, ...]:
        records = self.records(name, test, style)
        windows = (self.returns(name, test, window, style) for window in (BEFORE, DURING, TOTAL))
        return (*map(across_seeds, windows), _share(records, "falls"), _share(records, "stuck"))


def _share(records: Sequence[dict[str, Any]], *kinds: str) -> str:
    """Of episodes that ended in any of these ways, or a dash where one was not counted."""
    shares = np.array([[record.get(kind, np.nan) for kind in kinds] for record in records])
    return "–" if np.isnan(shares).any() else f"{shares.sum(1).mean():.0%}"
