"""`aidif run`."""

import asyncio
import gc
import logging
import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from aidif._util.names import find_name
from aidif.cli.output import note, show_json
from aidif.cli.pairs import read_pairs
from aidif.data.journal import journal_headings
from aidif.data.timing import same_period
from aidif.errors import AidifError
from aidif.runtime.controller import Controller
from aidif.runtime.live.clock import Clock, Lockstep
from aidif.runtime.live.lines import Lines
from aidif.runtime.live.link import Link
from aidif.runtime.live.loop import Loop
from aidif.runtime.live.pilot import Pilot
from aidif.runtime.live.recorder import Recorder
from aidif.runtime.live.status import Status
from aidif.runtime.live.tags import read_tags
from aidif.runtime.loading import load_controller


def run(
    model: str,
    *,
    opcua: str | None = None,
    tags: Path | None = None,
    insecure: bool = False,
    engage: bool = False,
    fallback: list[str] | None = None,
    target: list[str] | None = None,
    log: Path = Path("run.csv"),
    period: float | None = None,
    lockstep: bool = False,
    steps: int | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Run a controller on a machine, over OPC UA or JSON lines. It only watches until --engage.

    Example: `aidif run model.aidif --opcua opc.tcp://HOST:4840 --tags tags.toml`

    Parameters
    ----------
    model
        A controller's file.
    opcua
        The server. Without it, JSON lines are read from standard input and answered on output.
    tags
        A TOML file with each channel's node, and the certificates. Credentials come from
        AIDIF_OPCUA_USER and AIDIF_OPCUA_PASSWORD.
    insecure
        Connect without certificates or encryption.
    engage
        Write the actions.
    fallback
        ACTION=VALUE for each action: where it goes when control stops or the readings fail.
        Or 'hold', to leave the actuators as they are.
    target
        OBSERVATION=VALUE, where no tag gives it. By default, the target it was trained with.
    log
        The CSV file to record, or to continue. LOG.snapshot lets a restart resume.
    period
        Seconds between steps, for a model whose logs had no clock.
    lockstep
        Take one step for each JSON line, whenever it comes: for simulators and replays.
    steps
        Stop after this many.
    force
        Engage a controller whose verdict is unfit.
    json
        Print the closing counts as JSON.
    """
    if bool(opcua) != bool(tags) or (insecure and not opcua) or (lockstep and opcua):
        raise AidifError("--opcua needs --tags, and may have --insecure; --lockstep takes none")
    controller = load_controller(model)
    machine, targets = controller.world.machine, list(controller.target_ranges)
    clock = (Lockstep if lockstep else Clock)(_period(controller, period))
    for name, value in read_pairs(target, "OBSERVATION=VALUE").items():
        controller.set_target(name, value)
    if engage:
        _check_engagement(controller, fallback, force)
    resting = _fallback(controller, fallback)
    if opcua and tags:
        link = _server(opcua, tags, controller, insecure, engage)
    else:
        link = Lines(machine, targets, clock.period, lockstep)
        note(f"Reading lines such as {link.example:.300}")

    status = Status(machine)
    recorder = Recorder(log, journal_headings(machine, targets), status.note)
    with status.showing(), recorder.recording():
        loop = Loop(Pilot(controller, engage, resting), link, clock, recorder, status)
        with asyncio.Runner() as runner, _uninterrupted(loop, runner.get_loop()):
            runner.run(loop.run(math.inf if steps is None else steps))

    tally = status.tally
    tally.unrecorded = recorder.unrecorded
    note(f"{tally}. Recorded {log}" + f", less {tally.unrecorded:,} rows" * bool(tally.unrecorded))
    if isinstance(link, Lines) and link.passed_over > tally.steps:
        note(f"{link.passed_over:,} lines came too soon to be used; to use each, pass --lockstep")
    if json:
        show_json(asdict(tally))


def _period(controller: Controller, asked: float | None) -> float:
    own = controller.sample_period
    if own and asked is not None and not same_period(asked, own):
        raise AidifError(f"--period is {asked:g} s, but the model's is {own:.4g} s")
    period = own if asked is None else asked
    if period is None or not 0 < period < math.inf:
        raise AidifError("the model's logs had no clock; give the seconds a step with --period")
    return period


def _check_engagement(controller: Controller, fallback: list[str] | None, force: bool) -> None:
    verdict = controller.verdict
    if verdict.grade == "unfit" and not force:
        raise AidifError(
            f"the controller is unfit. {' '.join(verdict.reasons)} "
            "To engage it all the same, pass --force."
        )
    if not fallback:
        raise AidifError(
            "say where the actuators go when control stops or the readings fail: "
            f"--fallback {controller.action_names[0]}=VALUE, or --fallback hold to leave them"
        )
    if verdict.grade != "better":
        note(str(verdict))


def _fallback(controller: Controller, texts: list[str] | None) -> np.ndarray | None:
    if not texts or texts == ["hold"]:
        return None
    names, pairs = controller.action_names, read_pairs(texts, "ACTION=VALUE")
    values = {names[find_name(name, names, "action")]: value for name, value in pairs.items()}
    if missing := [name for name in names if name not in values]:
        raise AidifError(f"each action needs a fallback; add --fallback {missing[0]}=VALUE")
    action = np.array([values[name] for name in names])
    controller.fallback = action  # This refuses one that is outside the limits.
    return action


def _server(url: str, path: Path, controller: Controller, insecure: bool, engage: bool) -> Link:
    try:
        from aidif.runtime.live.opcua import OpcUa
    except ModuleNotFoundError:
        raise AidifError("--opcua needs an extra: pip install 'aidif[opcua]'") from None
    tags = read_tags(path, controller.world.machine, list(controller.target_ranges))
    if insecure == bool(tags.security):
        raise AidifError(
            f"either give {path} a [security] table, with certificate, private_key and "
            "server_certificate; or pass --insecure, which lets anyone on the network read and "
            "change the traffic"
        )
    if engage and not tags.heartbeat:
        note(f"{path} names no heartbeat, so the machine cannot tell if this program dies.")
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # The link reports its troubles.
    return OpcUa(url, tags, writes=engage)


@contextmanager
def _uninterrupted(loop: Loop, events: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Signals ask the loop to stop, and the garbage collector leaves the libraries' objects be."""

    last = -math.inf

    def stop(*_: object) -> None:
        nonlocal last
        if time.monotonic() > last + 1:  # Shells and launchers often pass one signal on twice.
            last = time.monotonic()
            events.call_soon_threadsafe(lambda: loop.stop())

    endings = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    heeded = [each for each in endings if signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, stop) for each in heeded}
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        for each, handler in before.items():
            signal.signal(each, handler)
