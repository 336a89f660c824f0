"""From a PI's logs of a tank with dead time to a controller, its verdict and its card."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aidif
from aidif.cli import main
from aidif.model.guard import NEVER
from aidif.training.guarding import guarded

DELAY, NOISE = 6, 0.05
ROLES = {
    "observations": ["temp", "wall"],
    "actions": "heater",
    "disturbances": ["inlet"],
    "set_points": {"temp": "asked"},
    "period": 2.0,
}
OPTIONS = (
    "--observations temp wall --actions heater --disturbances inlet --set-points temp=asked "
    "--period 2"
)


class Pi:
    total = 50.0

    def __call__(self, row):
        error = row["asked"] - row["temp"]
        self.total += 0.12 * error
        return self.total + 1.5 * error


def operate(control, asked, seed=0, push=0.0, added=0.0, inlets=None):
    random, steps = np.random.default_rng(seed), len(asked)
    inlets = random.uniform(18, 22, steps).repeat(70) if inlets is None else inlets
    push, added = (np.broadcast_to(x, steps) for x in (push, added))
    temp, wall, pipe, rows = 45.0, 45.0, [50.0] * DELAY, []
    for step in range(steps):
        row = {"wall": random.normal(wall, NOISE), "temp": random.normal(temp, NOISE)}
        row |= {"asked": asked[step], "inlet": inlets[step]}
        rows.append(row | {"heater": control(row) + added[step]})
        pipe.append(rows[-1]["heater"] + push[step] + random.normal(0, 0.3))
        temp, wall = temp + (inlets[step] + pipe.pop(0) / 2 - temp) / 12, wall + (temp - wall) / 5
    return pd.DataFrame(rows)


def driver(controller):
    """The row goes in whole: its labels are in another order, and some are not readings."""
    controller.reset(seed=0)

    def control(row):
        controller.set_target("temp", row["asked"])
        return controller.act(pd.Series(row), disturbances=row).item()

    return control


def cost(table):
    return (table.temp - table.asked).abs().mean() / 0.1 + table.heater.diff().abs().mean()


def set_points(seed, count):
    return np.random.default_rng(seed).uniform(40, 50, count).repeat(100)


@pytest.fixture(scope="module")
def tank():
    logs = aidif.load_logs({"usual": operate(Pi(), set_points(0, 40))}, **ROLES)
    goal = aidif.target("temp", 45, tolerance=0.1)
    return aidif.train(logs, goal, limits={"heater": (0, 100)}, progress=False)


def test_it_beats_the_pi_by_about_as_much_as_its_verdict_says(tank):
    ours, theirs = (operate(c, set_points(1, 12), 1) for c in (driver(tank), Pi()))
    verdict = tank.verdict
    assert verdict.grade == "better"
    assert cost(ours) / cost(theirs) == pytest.approx(verdict.cost, abs=0.15)
    error = (theirs.temp - theirs.asked).abs().mean()
    assert verdict.logged.error["temp"] == pytest.approx(error, rel=0.4)
    assert verdict.predicted.error["temp"] < verdict.logged.error["temp"]


def test_short_logs_prove_no_gain():
    logs = aidif.load_logs({"usual": operate(Pi(), set_points(0, 10))}, **ROLES)
    verdict = aidif.train(logs, aidif.target("temp", 45, tolerance=0.1), progress=False).verdict
    assert verdict.grade == "unproven" and any("too short" in text for text in verdict.reasons)


def test_a_push_that_no_log_holds_leaves_no_offset_and_no_fault(tank):
    push, steady = 15 * (np.arange(300) > 50), np.full(300, 20)
    table = operate(driver(tank), np.full(300, 45), push=push, inlets=steady)
    assert table.temp[270:].mean() == pytest.approx(45, abs=0.08)
    assert tank.report.fault is None


@pytest.mark.parametrize("changing", ["asked", "inlet"])
def test_a_preview_lets_it_act_a_dead_time_early(tank, changing):
    step = 2.0 * (np.arange(140) >= 80)
    asked, inlets = 45 + step * (changing == "asked"), 20 + step * (changing == "inlet")
    coming = iter(range(140))

    def foreseeing(row):
        return tank.act(row, disturbances=inlets[next(coming) :, None]).item()

    blind = operate(driver(tank), asked, inlets=inlets)
    tank.reset(seed=0)
    tank.set_target("temp", asked[1:])
    told = operate(foreseeing, asked, inlets=inlets)
    errors = [(table.temp - table.asked)[60:].abs().mean() for table in (told, blind)]
    assert errors[0] < 0.7 * errors[1]


def test_a_coarse_sensor_that_sticks_at_rest_is_probed_and_found(tank):
    guard, quantum = tank.model.skills.guard, 0.3
    steps = quantum / tank.world.scaling.observation.scale
    guard = replace(guard, resolution=steps, slack=8 * steps, patience=0 * steps + NEVER)
    controller = aidif.Controller(guarded(tank.model, guard), fallback=[50])
    control, shown, faults = driver(controller), [], []

    def coarse(row):
        shown.append(quantum * round(row["temp"] / quantum) if len(shown) < 150 else shown[-1])
        action = control(row | {"temp": shown[-1]})
        faults.append(controller.report.fault)
        return action

    table = operate(coarse, np.full(300, 45.14), inlets=np.full(300, 20))
    assert not any(faults[:150]) and "observation temp " in faults[-1]
    assert (table.temp[50:] - 45).abs().max() < 3


def test_a_keep_added_at_run_time_holds(tank):
    capped = aidif.Controller(tank.model)
    capped.set_goal(tank.goal + aidif.keep("wall", high=46))
    table = operate(driver(capped), np.full(200, 48), inlets=np.full(200, 20))
    assert 45.3 < table.wall[100:].mean() < 46 and (table.wall > 46.15).mean() < 0.02


def test_taking_over_from_shadow_causes_no_bump(tank):
    pi, actions = Pi(), []
    tank.reset(seed=0)
    tank.set_target("temp", 45)

    def control(row):
        own = tank.act(row, actions[-1:] or None, disturbances=row).item()
        actions.append(pi(row) if len(actions) < 200 else own)
        return actions[-1]

    table = operate(control, np.full(240, 45), push=-12, inlets=np.full(240, 20))
    assert table.heater.diff()[200:].abs().max() < 1.5
    assert (table.temp[200:] - 45).abs().max() < 0.3


def test_from_flat_logs_through_a_refusal_and_a_test_run_to_a_controller(
    tmp_path, monkeypatch, capsys
):
    def run(command):
        main(shlex.split(f"{command} {OPTIONS}"))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    operate(Pi(), np.full(3_000, 45)).to_csv("flat.csv", index=False)
    assert "feedback: The logs cannot show what heater does" in run("inspect flat.csv")
    train = "--goal 'target(temp, 45, tolerance=0.1)' --limit heater=0:100 --json"
    with pytest.raises(SystemExit, match=r"unfit.*heater.*aidif excite.*--force"):
        run(f"train flat.csv {train}")
    assert "Verdict: unfit" in Path("model.aidif.html").read_text("utf-8")
    assert not Path("model.aidif").exists()
    with monkeypatch.context() as patched:
        patched.setattr("aidif.api.train_model", lambda *_, **__: pytest.fail("trained again"))
        patched.setattr("aidif.training.keeping._refused", {})
        assert json.loads(run(f"train flat.csv {train} --force"))["verdict"]["grade"] == "unfit"
    assert aidif.load("model.aidif").verdict.grade == "unfit"

    run("excite flat.csv --amplitude heater=8 --rate-limit heater=4 --steps 800")
    signal = pd.read_csv("experiment.csv").heater.to_numpy()
    assert (len(signal), abs(signal).max()) == (800, 8)
    assert abs(np.diff(signal, prepend=0, append=0)).max() <= 4
    operate(Pi(), np.full(800, 45), 1, added=signal).to_csv("test.csv", index=False)
    found = json.loads(run("inspect flat.csv test.csv --json"))
    assert found["delays"] == {"heater": DELAY}
    assert found["noise"] == pytest.approx({"temp": NOISE, "wall": NOISE}, rel=0.2)
    run(f"train flat.csv test.csv {train} --out tested.aidif")
    ours, theirs = (
        operate(c, np.full(500, 45), 2) for c in (driver(aidif.load("tested.aidif")), Pi())
    )
    assert cost(ours) < cost(theirs)
