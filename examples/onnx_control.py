"""Drive HalfCheetah through the gravity switch with ONNX Runtime and NumPy alone.

aidif export halfcheetah --out cheetah.onnx
python examples/onnx_control.py cheetah.onnx
"""

import sys

import numpy as np
import onnxruntime


class OnnxController:
    def __init__(self, path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        self.shapes = {tensor.name: tensor.shape for tensor in self.session.get_inputs()}

    def reset(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.inputs = {name: np.zeros(shape, np.float32) for name, shape in self.shapes.items()}
        self.inputs["applied"][:] = np.nan  # The machine takes the actions that it is given.

    def act(self, observation: np.ndarray) -> np.ndarray:
        self.inputs["observation"] = observation.astype(np.float32)
        self.inputs["noise"] = self.random.standard_normal(self.shapes["noise"], np.float32)
        action, self.inputs["state"] = self.session.run(["action", "next_state"], self.inputs)
        return action


if __name__ == "__main__":
    import gymnasium

    env, controller = gymnasium.make("HalfCheetah-v5"), OnnxController(sys.argv[1])
    controller.reset()
    observation, total = env.reset(seed=0)[0], 0.0
    for step in range(300):
        env.unwrapped.model.opt.gravity[2] = -9.81 * (5 if 100 <= step < 200 else 1)
        observation, reward, *_ = env.step(controller.act(observation))
        total += reward
    print(f"return {total:.0f}")
