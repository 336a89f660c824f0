"""The ONNX export against `act`: its actions, its return in closed loop, and its speed.

taskset -c 0 python benchmarks/exported.py halfcheetah
"""

import runpy
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import aidif
from aidif.export import export_onnx
from aidif.sim.bodies import HALFCHEETAH, PROTOCOL_STEPS
from aidif.sim.shifted import make_env
from aidif.study.speed import time_side_by_side

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/onnx_control.py"))


def main(model: str) -> None:
    controller = aidif.load(model)
    with TemporaryDirectory() as folder:
        export_onnx(controller, f"{folder}/model.onnx")
        exported = EXAMPLE["OnnxController"](f"{folder}/model.onnx")
    both = {"act": controller, "ONNX Runtime": exported}
    env = partial(make_env, HALFCHEETAH, HALFCHEETAH.protocol())
    results = {name: aidif.evaluate(c, env, steps=PROTOCOL_STEPS) for name, c in both.items()}
    episodes = np.array([trial.observations for trial in results["act"].trials[:10]])

    gaps = []
    for seed, observations in enumerate(episodes):
        controller.reset(seed)
        exported.reset(seed)
        for observation in observations:
            exported.inputs["state"] = controller._state
            gaps.append(abs(controller.act(observation) - exported.act(observation)).max())
    print(f"{len(gaps):,} steps: {np.sum(np.array(gaps) > 1e-4)} differ by over 1e-4;", end=" ")
    print(f"the median gap is {np.median(gaps):.1e} and the widest {max(gaps):.1e}")

    times = time_side_by_side({name: c.act for name, c in both.items()}, np.vstack(episodes), 50)
    for name, result in results.items():
        print(f"| {name} | {result.total} | {times[name].p50:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
