"""Try the C export against a simulator from Python, with ctypes and NumPy alone.

aidif export halfcheetah --format c --out cheetah
cc -O3 -march=native -shared -fPIC cheetah/*.c -lm -o cheetah/controller.so
python examples/c_control.py cheetah
"""

import ctypes
import re
import sys
from pathlib import Path

import numpy as np

TYPES = {"float": "f4", "double": "f8", "int32_t": "i4", "uint32_t": "u4", "uint64_t": "u8"}


def layouts(header: str) -> dict[str, np.dtype]:
    """The header's inputs, outputs, state and context, as NumPy records."""
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    for name, value in re.findall(r"#define (\w+) (\d+)\s", header):
        header = re.sub(rf"\b{name}\b", value, header)
    known: dict[str, np.dtype] = {}
    for body, name in re.findall(r"typedef struct {(.*?)} controller_(\w+);", header, re.DOTALL):
        fields = []
        for kind, pointer, field, axes in re.findall(r"(\w+) (\*?)(\w+)([\[\]\d +]*);", body):
            shape = [sum(map(int, axis.split("+"))) for axis in re.findall(r"\[(.*?)]", axes)]
            dtype = np.uintp if pointer else TYPES.get(kind) or known["state"]
            fields.append((field, dtype, tuple(shape)))
        known[name] = np.dtype(fields, align=True)
    return known


class CController:
    def __init__(self, folder: str | Path) -> None:
        self.library = ctypes.CDLL(str(Path(folder, "controller.so").absolute()))
        kinds = layouts(Path(folder, "controller.h").read_text())
        records = [np.zeros((), kinds[name]) for name in ("context", "inputs", "outputs")]
        self.context, self.inputs, self.outputs = records
        self.pointers = [ctypes.c_void_p(record.ctypes.data) for record in records]
        block = [("words", ctypes.c_uint32 * (self.inputs.itemsize // 4))]
        defaults = self.library.controller_default_inputs
        defaults.restype = type("Inputs", (ctypes.Structure,), {"_fields_": block})
        self.inputs[...] = np.frombuffer(defaults(), self.inputs.dtype)[0]
        self.reset()

    def reset(self, seed: int = 0) -> None:
        self.library.controller_init(self.pointers[0], seed)

    def act(self, observation: np.ndarray) -> np.ndarray:
        self.inputs["observation"] = observation
        self.status = self.library.controller_step(*self.pointers)
        return self.outputs["action"].copy()


if __name__ == "__main__":
    import gymnasium

    env, controller = gymnasium.make("HalfCheetah-v5"), CController(sys.argv[1])
    observation, total = env.reset(seed=0)[0], 0.0
    for step in range(300):
        env.unwrapped.model.opt.gravity[2] = -9.81 * (5 if 100 <= step < 200 else 1)
        observation, reward, *_ = env.step(controller.act(observation))
        total += reward
    print(f"return {total:.0f}")
