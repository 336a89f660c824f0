"""The ONNX export as machine code, compiled by IREE. The docs on deployment give the commands."""

import iree.runtime
import numpy as np


class IreeController:
    def __init__(self, path: str, shapes: dict[str, list[int]]) -> None:
        """`shapes` are those of the ONNX file's inputs, in its order."""
        self.step = iree.runtime.load_vm_flatbuffer_file(path, driver="local-sync").jax_model
        self.shapes = shapes

    def reset(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.inputs = {name: np.zeros(shape, np.float32) for name, shape in self.shapes.items()}
        self.inputs["applied"][:] = np.nan

    def act(self, observation: np.ndarray) -> np.ndarray:
        noise = self.random.standard_normal(self.shapes["noise"], np.float32)
        self.inputs |= {"observation": observation.astype(np.float32), "noise": noise}
        action, self.inputs["state"], *_ = self.step(*self.inputs.values())
        return action.to_host().copy()
