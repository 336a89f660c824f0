"""The log that `aidif run` keeps. Its headings give the roles, which come off the names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from aidif.data.channels import narrowed
from aidif.data.columns import Columns
from aidif.data.episodes import UNUSED_COLUMN, Note
from aidif.data.formats.delimited import read_delimited
from aidif.data.journal import OPENING
from aidif.data.recording import Recording
from aidif.data.tables.runs import runs
from aidif.data.tables.table import Table


def is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(100).startswith(",".join(OPENING).encode())


def read_journal(path: Path, source: str, asked: Columns) -> Iterator[Recording | Note]:
    for table in read_delimited(path, source, asked):
        if isinstance(table, Note):
            yield table
            continue
        for log in runs([table], source, _roles(table, asked)):
            yield narrowed(_renamed(log), asked)


def _roles(table: Table, asked: Columns) -> Columns:
    def headed(role: str) -> list[str]:
        return [name for name in table.columns if name.startswith(f"{role}.")]

    return replace(
        asked,
        observations=headed("observation"),
        actions=headed("action"),
        disturbances=headed("disturbance"),
        set_points={name.replace("target", "observation", 1): name for name in headed("target")},
    )


def _renamed(log: Recording) -> Recording:
    """Targets keep their headings, which tell them from their observations."""

    def bare(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(n if n.startswith("target.") else n.partition(".")[2] for n in names)

    return replace(
        log,
        observation_names=bare(log.observation_names),
        action_names=bare(log.action_names),
        disturbance_names=bare(log.disturbance_names),
        set_points=dict(zip(bare(log.set_points), log.set_points.values(), strict=True)),
        units=dict(zip(bare(log.units), log.units.values(), strict=True)),
        notes=tuple(note for note in log.notes if note.kind != UNUSED_COLUMN),
    )
