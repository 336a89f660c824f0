"""A machine behind an OPC UA server, which is polled once a period."""

import asyncio
import math
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from aidif.errors import AidifError
from aidif.runtime.live.link import Cycle, Mode, Sample
from aidif.runtime.live.tags import Security, Tag, Tags

USER, PASSWORD, KEY_PASSWORD = (f"AIDIF_OPCUA_{x}" for x in ("USER", "PASSWORD", "KEY_PASSWORD"))

TIMEOUT, RETRY = 2.0, 0.5
"""Seconds for the server to answer, and between attempts to reconnect."""
BEATS = 101
"""The heartbeat counts up to just below this. It fits a byte and, being prime, aliases seldom."""
_SESSION_MS = 30_000
"""A killed run's session lingers this long, and small servers allow only a few."""
_NUMBERS = range(ua.VariantType.Boolean.value, ua.VariantType.Double.value + 1)
_REAL = ua.VariantType.Float, ua.VariantType.Double


class OpcUa:
    """Unless it `writes`, it never sends a write request. asyncua's errors have no common base."""

    def __init__(self, url: str, tags: Tags, writes: bool) -> None:
        if "@" in url:
            raise AidifError(f"keep credentials out of the address; set {USER} and {PASSWORD}")
        if urlsplit(url).scheme != "opc.tcp":
            raise AidifError(f"cannot read the address {url!r}; write opc.tcp://HOST:4840")
        self._url, self._tags = url, tags
        held = {name: tags.applied.get(name, Tag(node)) for name, node in tags.action.items()}
        roles: dict[str, Mapping[str, Tag]] = {"observation": tags.observation}
        roles |= {"disturbance": tags.disturbance, "action": held, "target": tags.target}
        self._read = {f"{role}.{n}": tag for role in roles for n, tag in roles[role].items()}
        self._read |= {"the pulse": tags.pulse} if tags.pulse else {}
        self._written = {f"action.{name}": node for name, node in tags.action.items() if writes}
        self._beating = {"the heartbeat": tags.heartbeat} if tags.heartbeat and writes else {}
        self.whole = np.zeros(len(held), bool)
        self._ids: dict[str, ua.NodeId] = {}
        self._types: dict[str, ua.VariantType] = {}
        self._changes: dict[str, tuple[Any, float]] = {}
        self._client: Any = None
        self._keeping: asyncio.Task[None] | None = None
        self._lost, self._trouble, self._beats = asyncio.Event(), "", 0

    async def open(self) -> None:
        try:
            await self._connect()
        except AidifError:
            raise
        except Exception as error:
            raise AidifError(
                f"cannot connect to {self._url}: {_cause(error)}. Check the address, that the "
                f"server offers this security and trusts your certificate, and the login in "
                f"{USER} and {PASSWORD}"
            ) from None
        self.whole[:] = [self._types[key] not in _REAL for key in self._written] or False
        self._keeping = asyncio.create_task(self._keep_connected())

    async def read(self, patience: float | None) -> Sample:
        values, faults = np.full(len(self._read), np.nan), []
        nodes = [tag.node for tag in self._read.values()]
        if answers := await self._ask(lambda: self._get(nodes)):
            for index, (key, answer) in enumerate(zip(self._read, answers, strict=True)):
                if fault := self._fault(key, answer):
                    faults.append(f"{key} is {fault}")
                else:
                    values[index] = answer.Value.Value
        else:
            faults.append(self._trouble)
        tags = self._tags
        if tags.pulse and np.isnan(values[-1]):
            values[:] = np.nan
        sizes = len(tags.observation) + len(tags.disturbance), len(tags.action)
        readings, held, targets = np.split(values, np.cumsum(sizes))
        return Sample(
            readings, held, dict(zip(tags.target, targets.tolist(), strict=False)), faults
        )

    async def send(self, cycle: Cycle) -> str | None:
        """The heartbeat follows only a chosen action that the server has accepted."""
        if cycle.action is None:
            return None
        failure = await self._write(self._written, cycle.action.tolist())
        if failure or cycle.mode != Mode.ENGAGED or not self._beating:
            return failure
        self._beats += 1
        toggles = self._types["the heartbeat"] == ua.VariantType.Boolean
        return await self._write(self._beating, [self._beats % (2 if toggles else BEATS)])

    async def close(self) -> None:
        if self._keeping:
            self._keeping.cancel()
        await self._disconnect()

    async def _write(self, nodes: Mapping[str, str], values: list[float]) -> str | None:
        ids, data = [self._ids[node] for node in nodes.values()], []
        for key, value in zip(nodes, values, strict=True):
            kind = self._types[key]
            variant = ua.Variant(float(value) if kind in _REAL else round(value), kind)
            # Many PLCs refuse a write that carries a status or a timestamp.
            data.append(ua.DataValue(variant, None))
        results = await self._ask(lambda: self._client.uaclient.write_attributes(ids, data))
        if results is None:
            return self._trouble
        refused = [
            f"writing {key} failed with {result.name}"
            for key, result in zip(nodes, results, strict=True)
            if not result.is_good()
        ]
        return "; ".join(refused) or None

    async def _get(self, nodes: list[str], attribute: Any = ua.AttributeIds.Value) -> list[Any]:
        return await self._client.uaclient.read_attributes(
            [self._ids[node] for node in nodes], attribute
        )

    async def _ask(self, request: Any) -> Any:
        """None without a connection. A failed request ends the connection."""
        if not self._lost.is_set():
            try:
                return await request()
            except Exception as error:
                await self._lose(error)
        return None

    def _fault(self, key: str, answer: ua.DataValue) -> str | None:
        """Servers stamp a value when it changes, so an old stamp alone does not make it stale.

        Stamps are only compared with each other, as the machine's clock may be wrong.
        """
        if answer.StatusCode and not answer.StatusCode.is_good():
            return answer.StatusCode.name
        value = answer.Value and answer.Value.Value
        if not (isinstance(value, int | float) and math.isfinite(value)):
            return f"{value!r:.40}"
        if (longest := self._read[key].stale_after) is None:
            return None
        seen, now = (value, answer.SourceTimestamp), time.monotonic()
        before, changed = self._changes.setdefault(key, (seen, -math.inf))
        if seen != before:
            self._changes[key] = seen, now
        elif now - changed > longest:
            return "stale" if math.isfinite(changed) else "not yet seen to change"
        return None

    async def _lose(self, error: Exception) -> None:
        self._trouble = f"no connection: {_cause(error)}"
        self._lost.set()

    async def _keep_connected(self) -> None:
        while True:
            await self._lost.wait()
            await self._disconnect()
            try:
                await self._connect()
            except Exception as error:
                await self._lose(error)
                await asyncio.sleep(RETRY)

    async def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(Exception):
                await client.disconnect()

    async def _connect(self) -> None:
        client = Client(self._url, TIMEOUT)
        client.name = client.description = "AIDIF"
        client.session_timeout, client.connection_lost_callback = _SESSION_MS, self._lose
        if user := os.environ.get(USER):
            client.set_user(user)
            client.set_password(os.environ.get(PASSWORD, ""))
        if self._tags.security:
            await _secure(client, self._tags.security)
        await client.connect()
        self._client = client
        await self._find_nodes()
        self._lost.clear()

    async def _find_nodes(self) -> None:
        """Again at each connection: a server may number its namespaces anew."""
        written = self._written | self._beating
        nodes = [*((key, tag.node) for key, tag in self._read.items()), *written.items()]
        spaces = await self._client.get_namespace_array()
        self._ids = {node: _node_id(key, node, spaces) for key, node in nodes}
        rights = await self._get([node for _, node in nodes], ua.AttributeIds.UserAccessLevel)
        for index, ((key, node), right) in enumerate(zip(nodes, rights, strict=True)):
            if not right.StatusCode.is_good():
                raise AidifError(
                    f"{key}: the server has no variable {node} ({right.StatusCode.name})"
                )
            if (
                index >= len(self._read)
                and not right.Value.Value >> ua.AccessLevel.CurrentWrite & 1
            ):
                raise AidifError(f"{key}: this user may not write to {node}; see {USER}")
        for key, node in written.items():
            kind = await self._client.get_node(self._ids[node]).read_data_type_as_variant_type()
            if kind.value not in _NUMBERS:
                raise AidifError(f"{key}: {node} has the type {kind.name}; choose a number's tag")
            self._types[key] = kind


async def _secure(client: Client, security: Security) -> None:
    """Sign and encrypt, and speak only to the server that holds the given certificate."""
    policy = getattr(security_policies, f"SecurityPolicy{security.policy}")
    try:
        own = await uacrypto.load_certificate(security.certificate)
        names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        key = security.private_key, os.environ.get(KEY_PASSWORD) or None
        await client.set_security(policy, security.certificate, *key, security.server_certificate)
    except (OSError, ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
        raise AidifError(
            f"cannot use the files under [security]: {_cause(error)}. Each must be .pem or .der, "
            f"your certificate needs a URI in its subjectAltName, and a locked key {KEY_PASSWORD}"
        ) from None


def _node_id(key: str, text: str, spaces: list[str]) -> ua.NodeId:
    try:
        node = ua.ExpandedNodeId.from_string(text)
    except ua.UaError:
        raise AidifError(f"{key}: cannot read {text!r}; write a node such as ns=2;s=Name") from None
    if (space := node.NamespaceUri) and space not in spaces:
        raise AidifError(f"{key}: the server's namespaces are {', '.join(spaces)}, not {space}")
    return ua.NodeId(
        node.Identifier, ua.Int16(spaces.index(space) if space else node.NamespaceIndex)
    )


def _cause(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
