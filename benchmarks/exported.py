"""The exports against `act`: score in closed loop, actions from the same state, speed and size.

taskset -c 0 python benchmarks/exported.py [--tank tank.aidif] [--onnx]

It needs `cc`, and `arm-none-eabi-gcc` for the sizes on a Cortex-M7.
"""

import runpy
import shlex
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import cyclopts
import numpy as np

import aidif
from aidif._util.intervals import estimate
from aidif.runtime.export import export_c, export_onnx
from aidif.sim.bodies import HALFCHEETAH, PROTOCOL_STEPS
from aidif.sim.plants.scoring import TEST_SEEDS, trial
from aidif.sim.plants.tables import plant_roles
from aidif.sim.plants.tank import TANK, write_historian
from aidif.sim.plants.trained import Trained, plant_goal
from aidif.sim.shifted import make_env

EXAMPLES = Path(__file__).parents[1] / "examples"
CController = runpy.run_path(f"{EXAMPLES}/c_control.py")["CController"]
CORTEX_M7 = (
    "arm-none-eabi-gcc -mcpu=cortex-m7 -mfpu=fpv5-sp-d16 -mfloat-abi=hard -O2 "
    "-Wall -Wextra -Werror -fstack-usage"
)
TIMED_STEPS, TURNS = 1000, 10
TOLERANCE = 1e-4
"""As a share of half of each action's range."""


class Exported:
    """Gives an export the methods that the simulators call."""

    def __init__(self, runtime: Any) -> None:
        self.runtime = runtime

    def reset(self, seed: int = 0, forget_action: bool = True) -> None:
        self.runtime.reset(seed)

    def set_target(self, channel: str, value: float) -> None:
        self.runtime.inputs["targets"][:] = value

    def act(self, observation: np.ndarray, disturbances: Any = None) -> np.ndarray:
        if disturbances is not None:
            self.runtime.inputs["disturbances"][:] = disturbances
        return self.runtime.act(observation)


class Shadowed:
    """Controls by `act`, and has each export take each step from the same state and noise."""

    def __init__(self, controller: aidif.Controller, exports: dict[str, Exported]) -> None:
        self.controller, self.exports = controller, exports
        self.gaps: dict[str, list[np.ndarray]] = {name: [] for name in exports}
        self.seen: list[tuple[np.ndarray, dict]] = []

    def reset(self, seed: int = 0, forget_action: bool = True) -> None:
        for each in (self.controller, *self.exports.values()):
            each.reset(seed, forget_action)

    def set_target(self, channel: str, value: float) -> None:
        for each in (self.controller, *self.exports.values()):
            each.set_target(channel, value)

    def act(self, observation: np.ndarray, **measured: Any) -> np.ndarray:
        self.seen.append((observation, measured))
        state, action = self.controller._state, self.controller.act(observation, **measured)
        for name, export in self.exports.items():
            if isinstance(runtime := export.runtime, CController):
                runtime.context["state"]["values"] = state
                runtime.inputs["noise"] = self.controller._inputs[-1].ctypes.data
            else:  # It draws the same noise from the same seed.
                runtime.inputs["state"] = state
            self.gaps[name].append(abs(export.act(observation, **measured) - action))
            if isinstance(runtime, CController):
                runtime.inputs["noise"] = 0
        return action


def median_times(runtimes: dict[str, Any], steps: list[tuple[Any, dict]]) -> dict[str, float]:
    """Milliseconds of processor time, which leaves out waiting for a busy core. They take turns."""
    times: dict[str, list[float]] = {name: [] for name in runtimes}
    for part in np.array_split(np.arange(len(steps)), TURNS):
        for name, runtime in runtimes.items():
            for observation, measured in (steps[index] for index in part):
                start = time.process_time()
                runtime.act(observation, **measured)
                times[name].append(time.process_time() - start)
    return {name: 1e3 * float(np.median(each)) for name, each in times.items()}


def run(command: str, folder: Path) -> str:
    arguments = shlex.split(command)
    return subprocess.run(
        arguments, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def sizes(folder: Path) -> str:
    """Of the example, linked with newlib. Code and constants are the controller's own."""
    own = "controller.c controller_core.c"
    run(f"{CORTEX_M7} -c {own} controller_example.c", folder)
    objects = own.replace(".c", ".o")
    run(
        f"{CORTEX_M7} {objects} controller_example.o --specs=nosys.specs -lm -o example.elf", folder
    )

    def total(section: str, files: str) -> float:
        rows = map(str.split, run(f"arm-none-eabi-size -A {files}", folder).splitlines())
        return sum(int(row[1]) for row in rows if row and row[0].startswith(section)) / 1000

    frames = [
        int(line.split("\t")[1])
        for name in own.split()
        for line in (folder / name).with_suffix(".su").read_text().splitlines()
    ]
    return (
        f"Cortex-M7: code {total('.text', objects):,.0f} kB, "
        f"constants {total('.rodata', objects):,.0f} kB, "
        f"context {total('.bss', 'controller_example.o'):,.0f} kB, "
        f"largest stack frame {max(frames)} B"
    )


def compare(
    controller: aidif.Controller, score: Callable[[Any], Any], folder: Path, flags: str, onnx: bool
) -> None:
    export_c(controller, folder)
    run(f"cc {flags} -shared -fPIC controller.c controller_core.c -lm -o controller.so", folder)
    exports = {"C": Exported(CController(folder))}
    if onnx:
        export_onnx(controller, folder / "model.onnx")
        runtime = runpy.run_path(f"{EXAMPLES}/onnx_control.py")["OnnxController"]
        exports["ONNX Runtime"] = Exported(runtime(f"{folder}/model.onnx"))
    shadowed = Shadowed(controller, exports)
    scores = {name: score(each) for name, each in ({"act": shadowed} | exports).items()}
    shadowed.reset()
    times = median_times({"act": controller} | exports, shadowed.seen[:TIMED_STEPS])
    print(f"| act | {scores['act']} | {times['act']:.3f} | | |")
    for name, found in shadowed.gaps.items():
        shares = (found / (np.ptp([*controller.limits.values()], axis=1) / 2)).max(1)
        print(
            f"| {name} | {scores[name]} | {times[name]:.3f} | "
            f"{np.mean(shares <= TOLERANCE):.2%} of {len(shares):,} | "
            f"{np.median(shares):.0e}, {shares.max():.0e} |"
        )
    for name, found in shadowed.gaps.items():
        share = np.mean(np.max(found, 1) <= TOLERANCE)
        print(f"{name}: {share:.2%} of steps are within 1e-4 in the actions' own units")
    print(sizes(folder))


def main(
    *machines: Literal["tank", "halfcheetah"],
    tank: Path | None = None,
    episodes: int = 50,
    flags: str = "-O3 -march=native -fno-math-errno",
    onnx: bool = False,
) -> None:
    """`tank` is a model of the demo's tank, which is otherwise trained here."""

    def tank_cost(each: Any) -> Any:
        seeds = range(TEST_SEEDS.start, TEST_SEEDS.start + episodes)
        return estimate(trial(TANK, Trained(TANK, each), "unseen", seeds).cost)

    def cheetah_return(each: Any) -> Any:
        env = partial(make_env, HALFCHEETAH, HALFCHEETAH.protocol())
        return aidif.evaluate(each, env, episodes, steps=PROTOCOL_STEPS).total

    print("| Runtime | Score | Median step (ms) | Steps within 1e-4 | Median and largest gap |")
    for machine in machines or ("tank", "halfcheetah"):
        with TemporaryDirectory() as name:
            print(machine)
            if machine == "halfcheetah":
                compare(aidif.load(machine), cheetah_return, Path(name), flags, onnx)
            else:
                controller = aidif.load(tank) if tank else trained_tank(Path(name, "tank.csv"))
                compare(controller, tank_cost, Path(name), flags, onnx)


def trained_tank(historian: Path) -> aidif.Controller:
    write_historian(historian)
    logs = aidif.load_logs(historian, regime="mode", **plant_roles(TANK))
    return aidif.train(logs, plant_goal(TANK), limits=TANK.limits, progress=False)


if __name__ == "__main__":
    cyclopts.run(main)
