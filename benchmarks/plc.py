"""An OPC UA server on 127.0.0.1 with a plant behind it, which notes every write it is sent."""

import asyncio
import socket
import time
from collections.abc import Callable, Coroutine, Mapping
from datetime import UTC, datetime
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from cryptography.x509.oid import ExtendedKeyUsageOID

NAMESPACE = "urn:aidif:plant"
Values = Mapping[str, Any]


class Write(NamedTuple):
    time: float
    tag: str
    before: Any
    value: Any


def certify(folder: Path, name: str) -> None:
    """Write NAME.der and its key, NAME.pem."""
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    files = folder / f"{name}.pem", folder / f"{name}.der"
    asyncio.run(
        setup_self_signed_certificate(*files, f"urn:aidif:{name}", socket.gethostname(), uses, {})
    )


class Plc:
    """`advance` takes every tag's value and gives the new readings.

    It is called every `period`, also while the server is down; without one, before each reading
    of the first tag. With `keys`, only `login` with the certificate client.der is let in.
    """

    def __init__(
        self,
        tags: Values,
        advance: Callable[[Values], Values],
        period: float | None = None,
        keys: Path | None = None,
        login: tuple[str, str] | None = None,
    ) -> None:
        self.values, self.advance, self.writes = dict(tags), advance, list[Write]()
        self._period, self._keys, self._login = period, keys, login
        self._server: Any = None
        self._nodes: dict[str, Any] = {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
        self._events = asyncio.new_event_loop()
        Thread(target=self._events.run_forever, daemon=True).start()
        self.call(self._build())
        self._scanning = asyncio.run_coroutine_threadsafe(self._scan(), self._events)

    def call(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._events).result(60)

    def start(self) -> None:
        self.call(self._server.start())

    def stop(self) -> None:
        """Every connection and session ends."""
        self.call(self._server.stop())

    def close(self) -> None:
        self._scanning.cancel()
        self.stop()
        self._events.call_soon_threadsafe(self._events.stop)

    def set(self, tag: str, value: Any, status: int = ua.StatusCodes.Good) -> None:
        self.call(self._set(tag, value, status))

    def lock(self, tag: str, locked: bool = True) -> None:
        self.call(self._nodes[tag].set_writable(not locked))

    def written(self, tag: str) -> list[Write]:
        return [write for write in list(self.writes) if write.tag == tag]

    def get_user(self, iserver: Any, username: Any, password: Any, certificate: Any) -> User | None:
        trusted = not self._keys or certificate == (self._keys / "client.der").read_bytes()
        known = self._login in (None, (username, password))
        return User(role=UserRole.User) if trusted and known else None

    async def _build(self) -> None:
        self._server = server = Server(user_manager=self)
        await server.init()
        server.set_endpoint(self.url)
        await server.set_application_uri("urn:aidif:server")
        kinds = ua.SecurityPolicyType
        server.set_security_policy(
            [kinds.Basic256Sha256_SignAndEncrypt if self._keys else kinds.NoSecurity]
        )
        if self._keys:
            await server.load_certificate(self._keys / "server.der")
            await server.load_private_key(self._keys / "server.pem")
        space = await server.register_namespace(NAMESPACE)
        for tag, value in self.values.items():
            names = ua.NodeId(tag, space), ua.QualifiedName(tag, space)
            node = await server.nodes.objects.add_variable_with_id(
                *names, ua.Variant.from_python(value)
            )
            await node.set_writable()
            self._nodes[tag] = node
        server.subscribe_server_callback(CallbackType.PreRead, self._on_read)
        server.subscribe_server_callback(CallbackType.PostWrite, self._on_write)

    async def _set(self, tag: str, value: Any, status: int = ua.StatusCodes.Good) -> None:
        self.values[tag] = value
        data = ua.DataValue(ua.Variant.from_python(value), ua.StatusCode(status), datetime.now(UTC))
        await self._server.write_attribute_value(self._nodes[tag].nodeid, data)

    async def _step(self) -> None:
        for tag, value in self.advance(self.values).items():
            await self._set(tag, value)

    async def _scan(self) -> None:
        while period := self._period:
            await asyncio.sleep(period - time.monotonic() % period)
            await self._step()

    async def _on_read(self, event: Any, _: Any) -> None:
        first = event.request_params.NodesToRead[0]
        sensed = first.NodeId.Identifier == next(iter(self.values))
        if not self._period and sensed and first.AttributeId == ua.AttributeIds.Value:
            await self._step()

    async def _on_write(self, event: Any, _: Any) -> None:
        for item, result in zip(
            event.request_params.NodesToWrite, event.response_params, strict=True
        ):
            if event.is_external:
                tag, value = item.NodeId.Identifier, item.Value.Value.Value
                self.writes.append(Write(time.time(), tag, self.values[tag], value))
                self.values[tag] = value if result.is_good() else self.values[tag]
