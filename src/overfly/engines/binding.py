"""Give an exported graph its weights, in 8 bits."""

from pathlib import Path

import numpy as np
import onnx

from overfly.core.progress import Progress
from overfly.engines.quantise import Builder, blockwise_linear, rotated_linear
from overfly.engines.weights import Weights
from overfly.model.parts import DOMAIN, Graph


def bind(kind: Graph, source: Path, weights: Weights, target: Path, progress: Progress) -> None:
    """Write a graph that ONNX Runtime can run, with its tensors in a file beside it."""
    model = onnx.load(source, load_external_data=False)
    graph, build = model.graph, Builder(model.graph)
    nodes = list(graph.node)
    normalised = {node.output[0] for node in nodes if node.op_type == "LayerNormalization"}
    del graph.node[:]
    for done, node in enumerate(nodes):
        if node.domain != DOMAIN:
            graph.node.append(node)
            continue
        progress(f"Preparing the {kind} (once)", done, len(nodes))
        x, name, bias = [*node.input, ""][:3]
        if kind == "encoder":
            output = rotated_linear(build, x, name, weights[name], bias, x in normalised)
        else:
            output = blockwise_linear(build, x, name, weights[name], bias)
        graph.node.append(onnx.helper.make_node("Identity", [output], node.output))
    bound = {tensor.name for tensor in graph.initializer}
    for given in [given for given in graph.input if given.name in weights]:
        if given.name not in bound:
            build.constant(weights[given.name], given.name)
        graph.input.remove(given)
    onnx.save(model, target, save_as_external_data=True, location=f"{target.name}.data")
    progress(f"Preparing the {kind} (once)", len(nodes), len(nodes))


def write_probe(path: Path) -> None:
    """Write a graph that multiplies 4 x 64 bytes by the largest signed weights."""
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]>'
        "probe (uint8[4, 64] x) => (int32[4, 16] y) { y = MatMulInteger(x, w) }"
    )
    Builder(model.graph).constant(np.full((64, 16), 127, np.int8), "w")
    onnx.save(model, path)
