"""The C export, compiled, against `act`."""

import ctypes
import runpy
import subprocess
from dataclasses import replace
from pathlib import Path

import equinox as eqx
import numpy as np
import pytest
import scipy.stats

import aidif
from aidif.cli import main
from aidif.runtime.export import export_c
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env
from aidif.study.toy import Leak

CController = runpy.run_path(Path(__file__).parents[2] / "examples/c_control.py")["CController"]
CC = "cc -std=c99 -pedantic -Wall -Wextra -Wdouble-promotion -Werror -Og -fPIC"
OK, FAULT, FALLBACK = range(3)


def build(folder):
    for command in (
        "-c controller.c controller_core.c",
        "-shared controller.o controller_core.o -lm -o controller.so",
        "controller.o controller_core.o controller_example.c -lm -o example",
    ):
        subprocess.run(f"{CC} {command}".split(), cwd=folder, check=True)
    return CController(folder)


@pytest.fixture(scope="module")
def folder(pump_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pump")
    main(["export", str(pump_file), "--format", "c", "--out", str(folder)])
    build(folder)
    return folder


@pytest.fixture
def exported(folder):
    return CController(folder)


def both_act(controller, exported, observation, **options):
    """From the same state, with the same noise."""
    exported.context["state"]["values"] = controller._state
    action = controller.act(observation, **options)
    exported.inputs["noise"] = controller._inputs[-1].ctypes.data
    return action, exported.act(observation)


def levels(exported, steps, seed=0):
    env = Leak({0: "strong"})
    found = [env.reset(seed=seed)[0]]
    for _ in range(steps):
        found.append(env.step(exported.act(found[-1]))[0])
    return np.ravel(found)


def test_a_regulator_matches_act_and_its_report(pump, exported):
    env, gaps, statuses = Leak({0: "strong", 15: "weak"}), [], set()
    observation = env.reset(seed=0)[0]
    exported.inputs["fallback"] = 0.1
    for step in range(130):
        reading = observation * np.nan if 30 <= step < 120 else observation
        action, own = both_act(pump, exported, reading, fallback=[0.1])
        report, outputs = pump.report, exported.outputs
        assert (outputs["changed"], outputs["unknown"]) == (report.changed, report.unknown)
        assert (exported.status != OK) == outputs["fault"] == bool(report.fault)
        assert outputs["faults"] == 5 * np.isnan(reading)
        assert pump.regime_names[outputs["regime"]] == report.regime
        assert outputs["surprise"] == pytest.approx(report.surprise, abs=1e-3)
        gaps.append(abs(own - action).max())
        statuses.add(exported.status)
        observation = env.step(action)[0]
    assert statuses == {OK, FAULT, FALLBACK}
    assert max(gaps) < 1e-4


def test_a_network_matches_act(cheetah, tmp_path):
    export_c(cheetah, tmp_path)
    exported, env = build(tmp_path), make_env(HALFCHEETAH, {15: "gravity=3"})
    cheetah.reset(seed=0)
    observation = env.reset(seed=0)[0]
    for _ in range(30):
        action, own = both_act(cheetah, exported, observation)
        np.testing.assert_allclose(own, action, atol=1e-4)
        np.testing.assert_allclose(exported.context["state"]["values"], cheetah._state, 1e-2, 1e-2)
        observation = env.step(action)[0]


def test_it_controls_by_itself_and_resumes_from_a_copy_of_its_state(exported):
    exported.inputs["targets"] = 0.7
    assert levels(exported, 40)[20:].mean() == pytest.approx(0.7, abs=0.03)
    saved, first = exported.context["state"].copy(), levels(exported, 9)
    exported.context["state"] = saved
    assert np.array_equal(levels(exported, 9), first)


def test_its_own_noise_is_standard_normal_and_follows_the_seed(exported):
    def draws(seed):
        exported.reset(seed)
        return np.ravel([(exported.act(1), exported.context["noise"].copy())[1] for _ in range(99)])

    assert scipy.stats.kstest(noise := draws(1), "norm").pvalue > 0.01
    assert abs(np.corrcoef([noise[1:], noise[:-1], draws(2)[1:]])[0, 1:]).max() < 0.05
    assert np.array_equal(draws(1), noise)


def test_without_a_fallback_it_holds_the_action_that_the_machine_has(exported):
    exported.inputs["applied"] = 0.5
    assert (exported.act(np.nan), exported.status) == (0.5, FALLBACK)
    exported.inputs["applied"] = 1e9
    assert (exported.act(np.nan), exported.outputs["applied_ignored"]) == (0.5, 1)
    exported.inputs["fallback"] = -50
    assert np.ravel([exported.act(np.nan) for _ in range(4)]) == pytest.approx(
        [0.2, -0.1, -0.4, -0.4], abs=1e-6
    )


def test_a_target_beyond_the_logs_is_brought_to_their_edge(pump, exported):
    def outcome(target):
        exported.reset()
        exported.inputs["targets"] = target
        return levels(exported, 20)[-1], exported.outputs["target_limited"].item()

    level, limited = outcome(pump.target_ranges["level"][0])
    assert (outcome(-1e6), limited) == ((pytest.approx(level, abs=1e-3), 1), 0)
    outcome(np.nan)
    assert exported.status == FALLBACK


def test_the_example_prints_what_the_library_returns(folder, exported):
    readings = [1, 1.02, np.nan, 0.97]
    text = "\n".join(map(str, readings))
    done = subprocess.run(
        folder / "example", input=text, capture_output=True, text=True, check=True
    )
    assert np.array_equal(np.float32(done.stdout.split()), np.ravel([*map(exported.act, readings)]))
    assert done.stderr == "fault\n"


def test_it_needs_only_libm_and_has_no_writable_globals(folder):
    listed = subprocess.check_output(["nm", "controller_core.o"], cwd=folder, text=True)
    symbols = [line.split()[-2:] for line in listed.splitlines()]
    assert not [name for kind, name in symbols if kind in "bBdDC"]
    needed = {name for kind, name in symbols if kind == "U" and not name.startswith("_")}
    assert all(name.endswith("f") or name.startswith("mem") for name in needed)


def test_odd_names_a_large_offset_a_preview_and_new_limits(pump, tmp_path):
    name, regimes = 'T "°C" */ ??/ %n \\\n#error {{ 1 }}', ("水", "-")
    machine = replace(pump.world.machine, observation_names=(name,), regime_names=regimes)
    model = eqx.tree_at(lambda x: x.world, pump.model, replace(pump.world, machine=machine))
    for part in (lambda x: x.world, lambda x: x.skills.preference):
        centre = part(model).scaling.observation.centre + 1e6
        model = eqx.tree_at(lambda x, part=part: part(x).scaling.observation.centre, model, centre)
    controller = aidif.Controller(model)
    controller.set_goal(aidif.target(0, 1e6 + 1.01))
    controller.set_limits({"pump": (0, 0.45)})
    export_c(controller, tmp_path, preview=True)
    exported = build(tmp_path)
    for kind, names in {"observation": (name,), "regime": regimes}.items():
        texts = (ctypes.c_char_p * len(names)).in_dll(exported.library, f"controller_{kind}_names")
        assert tuple(text.decode() for text in texts) == names
    assert exported.inputs["targets"] == pytest.approx(1e6 + 1.01, abs=1e-6)

    controller.reset(seed=0)
    coming = 1e6 + np.where(np.arange(controller.preview) < 2, 1.01, 1.4)
    exported.inputs["targets"] = coming[:, None]
    for level in 1e6 + np.array([1, 1.013, 0.994]):
        controller.set_target(0, coming)
        np.testing.assert_allclose(*both_act(controller, exported, [level]), atol=1e-4)


def test_nothing_is_written_over_or_under_a_bad_name(pump, tmp_path):
    (tmp_path / "pump_example.c").write_text("mine")
    with pytest.raises(aidif.AidifError, match="already exists"):
        export_c(pump, tmp_path, name="pump")
    for name in ("../pump", "a b", "9", "math", "é", "pump\n"):
        with pytest.raises(aidif.AidifError, match="cannot name C files"):
            export_c(pump, tmp_path, name=name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
