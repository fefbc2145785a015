"""Export of the detector to int8 ONNX, one graph per modality."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from torch import Tensor, nn

from overfly.core.arrays import Floats, Pixels
from overfly.core.files import atomic_path
from overfly.core.modality import Modality
from overfly.model.detector import Detector
from overfly.model.exporting import drop_notes, quiet


class _OneModality(nn.Module):
    def __init__(self, detector: Detector, modality: Modality) -> None:
        super().__init__()
        self.detector, self.modality = detector, modality

    def forward(self, x: Tensor) -> Tensor:
        return self.detector({self.modality: x})


class _Crops(CalibrationDataReader):
    def __init__(self, crops: Sequence[Pixels]) -> None:
        self._crops = iter(crops)

    def get_next(self) -> dict[str, Floats] | None:
        crop = next(self._crops, None)
        if crop is None:
            return None
        x = crop.transpose(2, 0, 1)[None].astype(np.float32) / 255
        # With both ends present, the input's quantised form is the pixel value itself.
        x[..., 0, :2] = 0, 1
        return {"x": x}


def export_detector(
    detector: Detector, modality: Modality, crops: Sequence[Pixels], path: Path
) -> None:
    """Write a graph from (1, height, width, 3) uint8 to dense maps, calibrated on `crops`."""
    cells = torch.export.Dim.DYNAMIC
    with tempfile.TemporaryDirectory() as folder, atomic_path(path) as scratch, quiet():
        full = Path(folder) / "float.onnx"
        torch.onnx.export(
            _OneModality(detector, modality).eval(),
            (torch.zeros(1, 3, 128, 192),),
            full,
            output_names=["maps"],
            dynamic_shapes={"x": {2: cells, 3: cells}},
            external_data=False,
            verbose=False,
        )
        quantize_static(
            full,
            scratch,
            _Crops(crops),
            quant_format=QuantFormat.QOperator,
            activation_type=QuantType.QUInt8,
            per_channel=True,
            # Full 8-bit weights overflow the 16-bit sums of CPUs that have only AVX2.
            reduce_range=True,
            nodes_to_exclude=[onnx.load(full).graph.node[-1].name],
        )
        onnx.save(_take_pixels(onnx.load(scratch)), scratch)


def _take_pixels(model: onnx.ModelProto) -> onnx.ModelProto:
    """Feed pixels straight to the first convolution, and drop the exporter's notes."""
    graph = model.graph
    first = next(node for node in graph.node if "x" in node.input)
    first.CopyFrom(onnx.helper.make_node("Transpose", ["pixels"], first.output, perm=(0, 3, 1, 2)))
    shape = (1, "height", "width", 3)
    graph.input[0].CopyFrom(
        onnx.helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, shape)
    )
    used = {name for node in graph.node for name in node.input}
    for unused in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(unused)
    drop_notes(graph)
    return model
