import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest

from aidif.runtime.export import export_onnx
from aidif.sim.bodies import HALFCHEETAH
from aidif.sim.shifted import make_env
from aidif.study.toy import Leak

OnnxController = runpy.run_path(Path(__file__).parents[2] / "examples/onnx_control.py")[
    "OnnxController"
]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("pump", lambda: Leak({0: "strong", 15: "weak"})),
        ("cheetah", lambda: make_env(HALFCHEETAH, {15: "gravity=3"})),
    ],
    ids=["targets and rate limits", "bundled"],
)
def test_onnx_matches_act_from_the_same_state(request, tmp_path, name, make):
    controller, env = request.getfixturevalue(name), make()
    export_onnx(controller, tmp_path / "a.onnx")
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    exported = OnnxController(str(tmp_path / "a.onnx"))
    for each in (controller, exported):
        each.reset(seed=0)
    if controller.targets.size:
        exported.inputs["targets"] = controller.targets
    (observation, _), gaps = env.reset(seed=0), []
    for step in range(40):
        reading = observation * (np.nan if step in (30, 31) else 1)
        exported.inputs["state"] = controller._state
        action = controller.act(reading, fallback=exported.inputs["fallback"])
        gap = np.abs(exported.act(reading) - action).max()
        drift = np.abs(exported.inputs["state"] - controller._state) / (1 + abs(controller._state))
        gaps.append((gap, drift.max()))
        observation = env.step(action)[0]
    assert (np.max(gaps, 0) < (1e-4, 1e-2)).all()
