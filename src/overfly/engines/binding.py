"""Give an exported graph its weights, in 8 bits."""

from collections import defaultdict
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
    # Layers that read one input are one product, since in the decoder each call costs as much
    # as its arithmetic. The encoder's outputs are too large to be worth splitting.
    siblings: dict[str, list[onnx.NodeProto]] = defaultdict(list)
    for node in nodes:
        if node.domain == DOMAIN:
            siblings[node.input[0]].append(node)
    del graph.node[:]
    for done, node in enumerate(nodes):
        progress(f"Preparing the {kind} (once)", done, len(nodes))
        if node.domain != DOMAIN:
            graph.node.append(node)
        elif kind == "encoder":
            x, name, bias = [*node.input, ""][:3]
            output = rotated_linear(build, x, name, weights[name], bias, x in normalised)
            graph.node.append(onnx.helper.make_node("Identity", [output], node.output))
        elif group := siblings.pop(node.input[0], None):
            graph.node.append(_joined(build, group, weights))
    needed = {name for node in graph.node for name in node.input}
    needed -= {tensor.name for tensor in graph.initializer}
    for given in [given for given in graph.input if given.name in weights]:
        if given.name in needed:
            build.constant(weights[given.name], given.name)
        graph.input.remove(given)
    onnx.save(model, target, save_as_external_data=True, location=f"{target.name}.data")
    progress(f"Preparing the {kind} (once)", len(nodes), len(nodes))


def _joined(build: Builder, linears: list[onnx.NodeProto], weights: Weights) -> onnx.NodeProto:
    """The node that gives the outputs of several linear layers that read one input."""
    x, name = linears[0].input[:2]
    matrices = [weights[node.input[1]] for node in linears]
    product = blockwise_linear(build, x, name, np.concatenate(matrices))
    if biases := [weights[bias] for node in linears for bias in node.input[2:] if bias]:
        product = build.node("Add", product, np.concatenate(biases))
    outputs = [node.output[0] for node in linears]
    if len(outputs) == 1:
        return onnx.helper.make_node("Identity", [product], outputs)
    sizes = build.constant(np.array([len(matrix) for matrix in matrices]))
    return onnx.helper.make_node("Split", [product, sizes], outputs, axis=-1)


def write_probe(path: Path) -> None:
    """Write a graph that multiplies 4 x 64 bytes by the largest signed weights."""
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]>'
        "probe (uint8[4, 64] x) => (int32[4, 16] y) { y = MatMulInteger(x, w) }"
    )
    Builder(model.graph).constant(np.full((64, 16), 127, np.int8), "w")
    onnx.save(model, path)
