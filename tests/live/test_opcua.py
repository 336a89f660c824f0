"""`aidif run` against a real OPC UA server, which steps its plant whenever it is read."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from asyncua import ua

import aidif
from aidif.cli import main
from aidif.data.machine import Machine
from aidif.runtime.live.link import Cycle, Mode
from aidif.runtime.live.opcua import PASSWORD, USER, OpcUa
from aidif.runtime.live.tags import read_tags
from aidif.study.toy import advance
from benchmarks.plc import NAMESPACE, Plc, certify

START = {"level": 0.0, "pump": 0.0, "wanted": 1.0, "beat": 0, "notch": 3, "label": "text"}
TAGS = f"""
heartbeat = "ns=2;s=beat"
observation.level = "nsu={NAMESPACE};s=level"
action.pump = "ns=2;s=pump"
target.level = "ns=2;s=wanted"
security.certificate = "KEYS/client.der"
security.private_key = "KEYS/client.pem"
security.server_certificate = "KEYS/server.der"
"""
ENGAGE = "--engage", "--fallback", "pump=-0.4"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    keys, random = tmp_path_factory.mktemp("keys"), np.random.default_rng(0)
    for name in ("client", "server", "stranger"):
        certify(keys, name)

    def step(tags):
        return {"level": advance(tags["level"], tags["pump"], "strong", random.normal())}

    (plc := Plc(START, step, keys=keys, login=("operator", "secret"))).start()
    yield plc, keys, step
    plc.close()


@pytest.fixture
def plc(server, monkeypatch):
    plc, keys, plc.advance = server
    for tag, value in START.items():
        plc.set(tag, value)
        plc.lock(tag, False)
    plc.writes.clear()
    Path("tags.toml").write_text(TAGS.replace("KEYS", keys.as_posix()))
    monkeypatch.setenv(USER, "operator")
    monkeypatch.setenv(PASSWORD, "secret")
    return plc


def edit(old, new):
    (path := Path("tags.toml")).write_text(path.read_text().replace(old, new))


def command(plc, *options, model="pump"):
    return ["run", str(model), "--opcua", plc.url, "--tags", "tags.toml", *options]


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_control_outlasts_a_server_restart_and_a_kill(plc, pump_file):
    def start():
        program = [sys.executable, "-c", "from aidif.cli import main; main()"]
        arguments = command(plc, *ENGAGE, model=pump_file)
        return subprocess.Popen(program + arguments, stderr=subprocess.PIPE, text=True)

    def reaches(level):
        plc.set("wanted", level)
        beats = len(plc.written("beat"))
        until(
            lambda: len(plc.written("beat")) > beats + 5 and abs(plc.values["level"] - level) < 0.1
        )

    with start() as run:
        try:
            reaches(1.0)
            plc.stop()
            plc.set("pump", -0.4)
            plc.start()
            reaches(0.3)
            until(Path("run.csv.snapshot").exists)
        finally:
            run.kill()
        assert (
            "no connection" in run.stderr.read() or "no connection" in Path("run.csv").read_text()
        )
    logged = aidif.load_logs("run.csv").transitions
    plc.set("pump", 0.9)
    with start() as run:
        try:
            reaches(1.2)
        finally:
            run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 0, run.stderr.read()
    before, values = np.array([write[2:] for write in plc.written("pump")]).T
    assert values.min() >= -0.4 and values.max() <= 0.9 and abs(values - before).max() <= 0.3
    assert values[-1] == pytest.approx(-0.4)
    assert aidif.load_logs("run.csv").transitions > logged > 0


def test_shadow_writes_nothing_at_all(plc, loaded):
    plc.lock("pump")
    main(command(plc, "--steps", "5", "--fallback", "pump=0"))
    assert not plc.writes and Path("run.csv").read_text().count(",shadow,") > 0


def test_a_fallback_that_cannot_be_written_is_an_error(plc, loaded, monkeypatch):
    def step(tags, usual=plc.advance):
        if plc.written("beat") and not stopped:
            stopped.append(asyncio.ensure_future(plc._nodes["pump"].set_writable(False)))
            os.kill(os.getpid(), signal.SIGTERM)
        return usual(tags)

    plc.advance, stopped = step, []
    monkeypatch.setattr("aidif.runtime.live.loop.STALLED_SECONDS", 0)
    with pytest.raises(SystemExit, match=r"without reaching the fallback.*writing action.pump"):
        main(command(plc, *ENGAGE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/client.", "/stranger.", "cannot connect"),
        ("/server.der", "/stranger.der", "cannot connect"),
        ("/client.pem", "/none.pem", "files under .security"),
        ("security.", "#", "--insecure"),
        ("s=wanted", "s=typo", "target.level: the server has no variable"),
        ("ns=2;s=wanted", "wanted", "write a node such as"),
        ("s=pump", "s=label", "has the type String"),
        ("s=beat", "s=pump", "second role"),
        ("action.pump", "#", 'under .action., add a line such as "pump"'),
        ("target.level", "target.pump", "may have only: level"),
        ("heartbeat", "heartbeet", "heartbeet"),
        ("heartbeat =", "heartbeat", "cannot read tags.toml"),
    ],
)
def test_a_wrong_tags_file_is_refused(plc, loaded, old, new, message):
    edit(old, new)
    with pytest.raises(SystemExit, match=message):
        main(command(plc, *ENGAGE, "--steps", "2"))
    assert not plc.writes


def test_the_login_and_the_right_to_write_are_checked(plc, loaded, monkeypatch):
    plc.lock("pump")
    with pytest.raises(SystemExit, match="may not write"):
        main(command(plc, *ENGAGE, "--steps", "2"))
    monkeypatch.setenv(PASSWORD, "wrong")
    with pytest.raises(SystemExit, match="BadUserAccessDenied"):
        main(command(plc, "--steps", "2"))
    edit("security.", "#")
    with pytest.raises(SystemExit, match="cannot connect"):
        main(command(plc, "--insecure", "--steps", "2"))


@pytest.fixture
def link(plc):
    """Opens a link, and gives it with a function that runs its calls. The plant stands still."""
    plc.advance, links = lambda _: {}, []
    with asyncio.Runner() as runner:

        def opened():
            tags = read_tags(Path("tags.toml"), Machine(("level",), ("pump",), ()), ["level"])
            links.append(OpcUa(plc.url, tags, writes=True))
            runner.run(links[0].open())
            return links[0], runner.run

        yield opened
        runner.run(links[0].close())


def test_an_old_stamp_is_sound_but_bad_quality_is_not(plc, link):
    link, run = link()
    assert not run(link.read(0)).faults and not run(link.read(0)).faults
    for status in ("UncertainLastUsableValue", "BadSensorFailure"):
        plc.set("level", 0.5, getattr(ua.StatusCodes, status))
        sample = run(link.read(0))
        assert np.isnan(sample.readings[0]) and sample.faults == [f"observation.level is {status}"]


def test_a_pulse_that_stands_still_makes_everything_stale(plc, link):
    edit("heartbeat", 'pulse = { node = "ns=2;s=notch", stale_after = 0.05 }\nheartbeat')
    link, run = link()
    assert run(link.read(0)).faults == ["the pulse is not yet seen to change"]
    plc.set("notch", 4)
    assert run(link.read(0)).readings == [0]
    time.sleep(0.06)
    sample = run(link.read(0))
    assert (
        sample.faults == ["the pulse is stale"] and np.isnan([*sample.readings, *sample.held]).all()
    )


def test_the_heartbeat_follows_only_accepted_control(plc, link):
    edit(
        'action.pump = "ns=2;s=pump"', 'action.pump = "ns=2;s=notch"\napplied.pump = "ns=2;s=pump"'
    )
    link, run = link()
    cycle = Cycle(0, Mode.ENGAGED, run(link.read(0)), {}, None, np.array([4.0]))
    assert link.whole.all() and cycle.sample.held == [0]
    assert not run(link.send(cycle)) and not run(link.send(cycle._replace(mode=Mode.FALLBACK)))
    plc.lock("notch")
    assert "writing action.pump failed" in run(link.send(cycle))
    assert [write.tag for write in plc.writes] == ["notch", "beat", "notch", "notch"]
    assert (plc.values["notch"], plc.values["beat"]) == (4, 1)
