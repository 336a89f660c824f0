"""The tags file: which OPC UA node holds each channel, and how the connection is secured."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from aidif.config import Positive, settings
from aidif.data.machine import Machine
from aidif.errors import AidifError


@settings
class Tag:
    node: str
    stale_after: Positive | None = None
    """Seconds for which its value and source timestamp may both stand still."""


@settings
class Security:
    certificate: Path
    private_key: Path
    server_certificate: Path
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = (
        "Basic256Sha256"
    )


Entry = Annotated[Tag, BeforeValidator(lambda tag: {"node": tag} if isinstance(tag, str) else tag)]


@settings
class Tags:
    observation: dict[str, Entry] = field(default_factory=dict)
    disturbance: dict[str, Entry] = field(default_factory=dict)
    action: dict[str, str] = field(default_factory=dict)
    applied: dict[str, Entry] = field(default_factory=dict)
    """What an actuator holds, where that is not the action's own tag."""
    target: dict[str, Entry] = field(default_factory=dict)
    heartbeat: str | None = None
    pulse: Tag | None = None
    """A tag that the machine keeps changing. While it stands still, every value is stale."""
    security: Security | None = None


def read_tags(path: Path, machine: Machine, targets: Sequence[str]) -> Tags:
    """With each table in the model's order, and paths counted from the file's folder."""
    try:
        tags = Tags(**tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, AidifError) as error:
        raise AidifError(f"cannot read {path}: {error}") from None
    needed = {
        "observation": machine.observation_names,
        "disturbance": machine.disturbance_names,
        "action": machine.action_names,
    }
    for role, names in (needed | {"applied": machine.action_names, "target": targets}).items():
        given = getattr(tags, role)
        for name in (name for name in given if name not in names):
            raise AidifError(
                f"{path}: [{role}] has {name}, but may have only: {', '.join(names) or '(none)'}"
            )
        for name in (name for name in needed.get(role, ()) if name not in given):
            raise AidifError(f'{path}: under [{role}], add a line such as "{name}" = "ns=2;s=..."')
        ordered: dict[str, Any] = {role: {name: given[name] for name in names if name in given}}
        tags = replace(tags, **ordered)

    written = [*tags.action.values(), *filter(None, [tags.heartbeat])]
    read = [*tags.observation.values(), *tags.disturbance.values(), *tags.target.values()]
    uses = Counter(written + [tag.node for tag in (*read, tags.pulse) if tag])
    for node in (node for node in written if uses[node] > 1):
        raise AidifError(f"{path}: {node} would be written to, so it cannot have a second role")
    if tags.pulse and not tags.pulse.stale_after:
        raise AidifError(f"{path}: the pulse needs stale_after, in seconds")
    if not (security := tags.security):
        return tags
    files = security.certificate, security.private_key, security.server_certificate
    own, key, server = (path.parent / file for file in files)
    return replace(tags, security=Security(own, key, server, security.policy))
