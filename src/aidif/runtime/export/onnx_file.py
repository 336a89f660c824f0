"""The controller's whole step as one ONNX file."""

import json
from collections import OrderedDict
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from aidif._util.files import PathLike, check_writable, writing
from aidif.errors import AidifError
from aidif.runtime.controller import Controller
from aidif.runtime.export.step import input_shapes, named_step, origins


def export_onnx(
    controller: Controller, path: PathLike, overwrite: bool = False, preview: bool = False
) -> None:
    """Needs the `export` extra. The docs' page on export lists the inputs and outputs.

    With `preview`, targets and disturbances have one row for each step that the plan looks ahead.
    """
    check_writable(path, overwrite)
    try:
        import jax2onnx
        import onnx
    except ImportError:
        raise AidifError("exporting needs jax2onnx; install the extra: aidif[export]") from None

    shapes = input_shapes(controller, preview)

    def step(*arrays: Array) -> dict[str, Array]:
        inputs = dict(zip(shapes, arrays, strict=True))
        inputs |= {name: inputs[name] - np.float32(x) for name, x in origins(controller).items()}
        return OrderedDict(named_step(controller, **inputs))

    outputs = jax.eval_shape(step, *shapes.values())
    graph = jax2onnx.to_onnx(
        lambda *arrays: [*step(*arrays).values()],
        [*shapes.values()],
        input_names=[*shapes],
        output_names=[*outputs],
    )
    _tidy(graph.graph)
    facts = {
        "observation_names": controller.observation_names,
        "action_names": controller.action_names,
        "disturbance_names": controller.disturbance_names,
        "regime_names": controller.regime_names,
        "sample_period": controller.sample_period,
        "targets": controller.targets.tolist(),
    }
    onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in facts.items()})
    with writing(path, overwrite) as draft:
        draft.write_bytes(graph.SerializeToString())


def _tidy(graph: Any) -> set[str]:
    """Drop the exporter's notes on inner shapes, some of them wrong, and its unused constants.

    Return the names that the graph reads.
    """
    read = {output.name for output in graph.output}
    for node in graph.node:
        read.update(node.input, *(_tidy(part.g) for part in node.attribute if part.HasField("g")))
    for unused in [tensor for tensor in graph.initializer if tensor.name not in read]:
        graph.initializer.remove(unused)
    del graph.value_info[:]
    return read
