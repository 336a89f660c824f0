"""`aidif run` over JSON lines, with the leaking level at the other end."""

import asyncio
import json
import os
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import numpy as np
import polars as pl
import pytest

import aidif
from aidif.cli import main
from aidif.data.machine import Machine
from aidif.model.verdict import Verdict
from aidif.planning.limits import Limits
from aidif.runtime.live import recorder
from aidif.runtime.live.actuators import Actuators
from aidif.runtime.live.clock import Clock
from aidif.runtime.live.lines import LONGEST_LINE, Lines
from aidif.study.toy import advance

ENGAGE = "--engage", "--fallback", "pump=-0.4"


class Peer:
    """The other program."""

    def __init__(self, monkeypatch):
        self.level, self.pump, self.random = 0.0, 0.0, np.random.default_rng(0)
        self.answers, self.error, self._patch = [], None, monkeypatch

    @contextmanager
    def running(self, *options):
        """Signals need the main thread, so these runs go without."""
        (source, sink), (tap, spout) = os.pipe(), os.pipe()
        self._patch.setattr(Lines.__init__, "__defaults__", ((source, spout),))
        self._patch.setattr("signal.signal", lambda *_: None)

        def run():
            try:
                main(["run", "pump", *options])
            except BaseException as error:
                self.error = error
            os.close(spout)

        (thread := Thread(target=run, daemon=True)).start()
        with os.fdopen(tap) as self._out:
            with os.fdopen(sink, "wb", buffering=0) as self._in:
                yield self
            self.answers += map(json.loads, self._out)
        thread.join()

    def say(self, line):
        self._in.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")

    def hear(self):
        self.answers.append(answer := json.loads(self._out.readline()))
        return answer

    def step(self, line=None, **changes):
        usual = {"observation": {"level": self.level}, "action": {"pump": self.pump}}
        self.say(line or usual | changes)
        self.pump = self.hear().get("action", {"pump": self.pump})["pump"]
        self.level = advance(self.level, self.pump, "strong", self.random.normal())
        return self.answers[-1]

    def steps(self, count, line=None, **changes):
        return [self.step(line, **changes) for _ in range(count)]

    def check_limits(self):
        actions = [0, *(answer["action"]["pump"] for answer in self.answers if "action" in answer)]
        assert min(actions) >= -0.4 and max(actions) <= 0.9
        assert abs(np.diff(actions)).max() <= 0.3
        return actions[1:]


@pytest.fixture
def peer(loaded, monkeypatch):
    return Peer(monkeypatch)


def test_it_controls_follows_targets_and_ramps_to_the_fallback(peer):
    with peer.running("--lockstep", *ENGAGE):
        peer.steps(30)
        assert peer.level == pytest.approx(1, abs=0.1)
        peer.step(target={"level": 0.5})
        peer.steps(20)
        assert peer.level == pytest.approx(0.5, abs=0.1)
        assert "the logs cover level" in peer.steps(10, target={"level": 500})[-1]["fault"]
        assert peer.level == pytest.approx(0.5, abs=0.1)
    actions = peer.check_limits()
    assert actions[-1] == pytest.approx(-0.4) and not peer.error
    (episode,) = (logs := aidif.load_logs("run.csv")).episodes
    np.testing.assert_allclose(episode.actions[:, 0], actions[:60], atol=1e-6)
    assert logs.sample_period == pytest.approx(0.1)


def test_shadow_proposes_and_logs_the_other_controllers_actions(peer):
    with peer.running("--lockstep", "--fallback", "pump=0"):
        for peer.pump in (theirs := np.linspace(0, 0.5, 12).tolist()):
            answer = peer.step()
            assert answer["mode"] == "shadow" and "pump" in answer["proposed"]
    assert not any("action" in answer for answer in peer.answers)
    logged = aidif.load_logs("run.csv").episodes[0].actions[:, 0]
    np.testing.assert_allclose(logged, theirs[:-1], atol=1e-6)


@pytest.mark.parametrize("fallback", ["pump=-0.4", "hold"])
def test_bad_lines_are_lost_readings(peer, fallback):
    bad = [b"\xff\x00", b"[1]", b"[" * 9_999, b" " * LONGEST_LINE + b'{"observation": [1]}']
    bad += [{"observation": value} for value in ([1, 2], 3, [None], ["1"], [1e300], [10**400])]
    with peer.running("--lockstep", "--engage", "--fallback", fallback):
        peer.steps(20)
        assert all(peer.step(line)["fault"] for line in bad)
        last = peer.steps(100, {"observation": {"level": float("nan")}})[-1]
        assert last["mode"] == "fallback" and last["fault"] == "observation.level is nan"
        assert last.get("action") == (None if fallback == "hold" else {"pump": pytest.approx(-0.4)})
        assert peer.steps(30)[-1]["mode"] == "engaged"
        assert peer.level == pytest.approx(1, abs=0.1)
    peer.check_limits()
    assert [len(episode) for episode in aidif.load_logs("run.csv").episodes] == [19, 29]


def test_it_waits_until_it_can_take_over_within_the_limits(peer):
    with peer.running("--lockstep", *ENGAGE):
        assert "action.pump is missing" in peer.step(action={})["fault"]
        assert "within its limits" in peer.step(action=[1.5])["fault"]
        assert "the logs cover" in peer.step(target=[500])["fault"]
    assert [answer["mode"] for answer in peer.answers] == ["waiting"] * 3
    assert not any("action" in answer for answer in peer.answers)


def test_an_exception_leads_to_the_fallback(peer, loaded, monkeypatch):
    with peer.running("--lockstep", *ENGAGE):
        peer.steps(5)
        monkeypatch.setattr(type(loaded), "act", lambda *_, **__: 1 / 0)
        peer.say({"observation": [1]})
    assert isinstance(peer.error, ZeroDivisionError)
    assert peer.check_limits()[-1] == pytest.approx(-0.4)


def test_a_log_is_continued_past_a_torn_line_by_one_run_at_a_time(peer):
    with peer.running("--lockstep"):
        peer.steps(10)
        with pytest.raises(SystemExit, match="another aidif run"):
            main(["run", "pump"])
    with Path("run.csv").open("a") as log:
        log.write("2030-01-01T00:00:00.000000+00:00,shadow,77")
    assert aidif.load_logs("run.csv").transitions == 9
    with peer.running("--lockstep"):
        peer.steps(10)
    assert len(pl.read_csv("run.csv")) == 20 and "2030-01-01T" not in Path("run.csv").read_text()


def test_a_stuck_disk_and_then_a_full_one_do_not_stop_control(peer, monkeypatch, capsys):
    stuck, freed = Event(), Event()

    def append(*_):
        stuck.set()
        freed.wait()
        raise OSError("No space left on device")

    monkeypatch.setattr(recorder.Recorder, "_append", append)
    with peer.running("--lockstep", "--engage", "--fallback", "hold"):
        peer.steps(2)
        stuck.wait()
        assert peer.steps(8)[-1]["mode"] == "engaged"
        freed.set()
    said = capsys.readouterr().err
    assert "No space left" in said and "less 10 rows" in said and not peer.error


def test_a_silent_sender_is_a_fault_and_only_a_fresh_snapshot_resumes(peer, capsys):
    def run():
        with peer.running():
            peer.say({"observation": [1], "action": [0.2]})
            assert peer.hear()["fault"] in (None, "no line came")
            assert peer.hear()["fault"] == "no line came"
        return capsys.readouterr().err

    assert "resumed" not in run()
    assert "resumed" in run()
    saved = (path := Path("run.csv.snapshot")).read_bytes()
    path.write_bytes(np.float64(time.time() - 21).tobytes() + saved[8:])
    assert "not from the last 20 s" in run()
    path.write_bytes(saved[:50])
    assert "starting afresh" in run() and not peer.error


def test_a_late_action_is_counted_and_not_written(peer, loaded, monkeypatch):
    act = type(loaded).act
    monkeypatch.setattr(type(loaded), "act", lambda *a, **k: time.sleep(0.11) or act(*a, **k))
    with peer.running(*ENGAGE, "--steps", "8"):
        while peer.answers[-1:] == [] or peer.answers[-1]["mode"] != "late":
            peer.say({"observation": [1 + len(peer.answers) / 100], "action": [0.2]})
            peer.hear()
    assert not any("action" in answer for answer in peer.answers)
    assert pl.read_csv("run.csv")["missed"][-1] >= len(peer.answers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--engage", "--fallback pump=VALUE"),
        ("--engage --fallback pump=5", "outside its limits"),
        ("--fallback valve=0", "no action 'valve'"),
        ("--target level=500", "the logs cover"),
        ("--period 1", "the model's is 0.1 s"),
        ("--opcua opc.tcp://127.0.0.1:1", "needs --tags"),
        ("--log mine.csv", "is not a log of these channels"),
    ],
)
def test_mistakes_are_refused(loaded, options, message):
    Path("mine.csv").write_text("a,b\n1,2")
    with pytest.raises(SystemExit, match=message):
        main(["run", "pump", *options.split()])
    assert Path("mine.csv").read_text() == "a,b\n1,2"


def test_an_unfit_controller_is_engaged_only_by_force(peer, loaded, monkeypatch):
    monkeypatch.setattr(loaded, "verdict", Verdict("unfit", ("It oscillates.",)))
    with pytest.raises(SystemExit, match=r"It oscillates.*--force"):
        main(["run", "pump", *ENGAGE])
    with peer.running("--lockstep", "--force", *ENGAGE):
        assert "action" in peer.step()


def test_the_newest_line_is_used_and_keeps_the_targets_of_those_passed_over():
    machine, (source, sink) = Machine(("y",), ("u",), ()), os.pipe()
    link = Lines(replace(machine, disturbance_names=("d",)), ["y"], 1, False, (source, sink))
    os.write(sink, b'{"observation": [1], "target": [5], "action": [true]}\n')
    os.write(sink, b'{"observation": {"y": 2}, "disturbance": [3]}\n')
    os.close(sink)

    async def read():
        await link.open()
        return await link.read(0)

    assert [*(sample := asyncio.run(read())).readings, *sample.held] == [2, 3, 1]
    assert sample.targets == {"y": 5} and not sample.faults


def test_the_clock_skips_what_it_has_missed(monkeypatch):
    clock = Clock(100)
    began = clock.time
    monkeypatch.setattr(clock, "_origin", time.monotonic() - 320)
    assert asyncio.run(clock.next()) == 3
    assert clock.time == pytest.approx(began + 400, abs=1e-3)


def test_actuators_keep_to_whole_numbers_levels_and_the_last_write():
    low, high, rate = np.float32([[0, 0, 0], [9.7, 10, 10], [0.9999999, 4, 2]])
    levels = np.array([[np.nan, 0, np.nan], [np.nan, 3, np.nan], [np.nan, 6, np.nan]])
    nearest = Actuators(Limits(low, high, rate, levels), np.array([True, False, False])).nearest
    full = np.full(3, 10.0)
    assert nearest(full).tolist() == [9, 6, 10]
    assert nearest(full, np.array([3, 0, 5.0])).tolist() == [4, 3, 7]
    assert nearest(0 * full, np.array([3, 0, 5.0]), np.array([4, 3, 7.0])).tolist() == [3, 0, 5]
    assert np.isnan(nearest(full, np.array([11, 0, 13.0]))).tolist() == [True, False, True]
