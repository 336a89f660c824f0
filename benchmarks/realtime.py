"""`aidif run` at 50 Hz, over an encrypted OPC UA connection, on the tank sped up 500 times.

python benchmarks/realtime.py steady [--seconds 300]   missed deadlines and memory over time
python benchmarks/realtime.py restarts                 shadow, a server restart, and kill -9

`--model FILE` keeps the trained controller for the next time. Memory is read from Linux's /proc.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import cyclopts
import numpy as np
import polars as pl
from plc import Plc, Values, certify

import aidif
from aidif.sim.plants.tables import plant_roles
from aidif.sim.plants.tank import TANK, write_historian
from aidif.sim.plants.trained import plant_goal

PERIOD, LIMITS, RATE, FALLBACK = 0.02, (10, 90), 2, 20
LOGIN = "operator", os.urandom(8).hex()
TAGS = """
heartbeat = "ns=2;s=beat"
observation.temp = "ns=2;s=temp"
disturbance.inlet = "ns=2;s=inlet"
action.heater = "ns=2;s=heater"
target.temp = "ns=2;s=wanted"

[security]
certificate = "client.der"
private_key = "client.pem"
server_certificate = "server.der"
"""


def train(folder: Path, model: Path) -> None:
    write_historian(folder / "historian.csv")
    logs = aidif.load_logs(folder / "historian.csv", regime="mode", **plant_roles(TANK))
    limits: dict[str, Any] = {"limits": {"heater": LIMITS}, "rate_limits": {"heater": RATE}}
    aidif.train(replace(logs, sample_period=PERIOD), plant_goal(TANK), **limits).save(model)


def tank(folder: Path) -> Plc:
    state, random = TANK.first(), np.random.default_rng(0)

    def advance(tags: Values) -> Values:
        nonlocal state
        inputs = np.float32([tags["heater"], 20])
        state, readings = TANK.tick(state, inputs, TANK.parameters("nominal"))
        temp = np.asarray(readings).item() + TANK.noise["temp"] * random.normal()
        return {"temp": temp, "inlet": 20 + 0.01 * random.normal()}

    tags = {"temp": 46.0, "inlet": 20.0, "heater": 40.0, "wanted": 46.0, "beat": 0}
    advance(tags)
    return Plc(tags, advance, PERIOD, folder, LOGIN)


@contextmanager
def running(folder: Path, model: Path, plc: Plc, *options: str) -> Iterator[subprocess.Popen]:
    """From its first logged row."""
    command = [sys.executable, "-c", "from aidif.cli import main; main()", "run", str(model)]
    command += ["--opcua", plc.url, "--tags", "tags.toml", "--json", *options]
    login = dict(zip(("AIDIF_OPCUA_USER", "AIDIF_OPCUA_PASSWORD"), LOGIN, strict=True))
    (log := folder / "run.csv").touch()
    size = log.stat().st_size
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | login, stdout=subprocess.PIPE
    ) as run:
        try:
            while log.stat().st_size == size:
                if run.poll() is not None:
                    sys.exit("aidif run did not start")
                time.sleep(0.1)
            yield run
        finally:
            run.kill()


def stop(run: subprocess.Popen) -> dict[str, float]:
    run.terminate()
    return json.loads(run.communicate()[0])


def steady(folder: Path, model: Path, plc: Plc, seconds: float) -> None:
    with running(folder, model, plc, "--engage", f"--fallback=heater={FALLBACK}") as run:
        print("seconds  missed  memory (MB)")
        for tenth in range(1, 11):
            plc.set("wanted", (44.0, 48.0)[tenth % 2])
            time.sleep(seconds / 10)
            pages = int(Path(f"/proc/{run.pid}/statm").read_text().split()[1])
            with (folder / "run.csv").open("rb") as log:
                log.seek(-1_000, os.SEEK_END)
                missed = int(log.read().split(b"\n")[-2].split(b",")[8])
            memory = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
            print(f"{tenth * seconds / 10:7.0f}  {missed:6}  {memory:11.1f}", flush=True)
        tally = stop(run)
    print(
        f"Missed {tally['missed']} of {tally['steps']:,} deadlines "
        f"({tally['missed'] / tally['steps']:.3%}); the slowest step took "
        f"{1e3 * tally['slowest']:.1f} ms"
    )


def restarts(folder: Path, model: Path, plc: Plc) -> None:
    def recover(event: str, wanted: float) -> None:
        """Control has resumed if the tank goes to a new target."""
        began, count = time.time(), len(plc.writes)
        plc.set("wanted", wanted)
        while len(plc.writes) == count and time.time() < began + 10:
            time.sleep(0.01)
        time.sleep(4)
        print(
            f"{event}: wrote within {plc.writes[count].time - began:.2f} s; asked for "
            f"{wanted}, 4 s later the tank read {plc.values['temp']:.2f}"
        )

    def interrupt(wanted: float) -> None:
        """The worst moment for a rate limit is in the middle of a move."""
        plc.set("wanted", wanted)
        time.sleep(0.15)

    with running(folder, model, plc) as run:
        time.sleep(5)
        print(f"In shadow: {stop(run)['steps']} steps, {len(plc.writes)} writes")
    engage = "--engage", f"--fallback=heater={FALLBACK}"
    with running(folder, model, plc, *engage):
        recover("Engaged", 48.0)
        for held in (None, 10.0):
            interrupt(42.0)
            plc.stop()
            time.sleep(2)
            if held:
                plc.set("heater", held)
            plc.start()
            recover("Server restarted" + " with the heater reset" * bool(held), 47.0)
        interrupt(42.0)
    killed = time.time()
    print(f"After kill -9, the log has {read_log(folder).transitions:,} transitions")
    with running(folder, model, plc, *engage) as run:
        first = next(write for write in plc.written("heater") if write.time > killed + 0.1)
        recover(f"Started again, {first.time - killed:.1f} s without control", 45.0)
        stop(run)
    print(f"After SIGTERM, the heater holds {plc.values['heater']}; the fallback is {FALLBACK}")
    logs, modes = read_log(folder), pl.read_csv(folder / "run.csv")["aidif_mode"].value_counts()
    print(f"The log has {logs.transitions:,} transitions; its rows are {dict(modes.rows())}")


def read_log(folder: Path) -> aidif.Logs:
    return aidif.load_logs(folder / "run.csv")


def main(
    what: Literal["steady", "restarts"], *, seconds: float = 300, model: Path | None = None
) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if not (model := (model or folder / "tank.aidif").absolute()).exists():
            train(folder, model)
        for name in ("client", "server"):
            certify(folder, name)
        (folder / "tags.toml").write_text(TAGS)
        (plc := tank(folder)).start()
        if what == "steady":
            steady(folder, model, plc, seconds)
        else:
            restarts(folder, model, plc)
        plc.close()
    before, values = np.array([write[2:] for write in plc.written("heater")]).T
    print(
        f"{len(values):,} actions, from {values.min():.6g} to {values.max():.6g} "
        f"(limits {LIMITS}); the largest move was {abs(values - before).max():.6g} (limit {RATE})"
    )


if __name__ == "__main__":
    cyclopts.run(main)
