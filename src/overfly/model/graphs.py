"""Export the language side's ONNX graphs. They hold no weights, so they are small."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxscript import values
from torch import Tensor, nn
from torch.onnx.ops import symbolic, symbolic_multi_out
from transformers import AttentionInterface

from overfly.core.config import LanguageConfig
from overfly.core.files import atomic_path
from overfly.model.exporting import drop_notes, quiet
from overfly.model.parts import DOMAIN, graph_path
from overfly.model.smolvlm_networks import SmolVLMNetworks
from overfly.model.trajectory import WIDTH, TrajectoryDecoder
from overfly.model.vision_language import VisionLanguageModel

_OPSET = 23


def export_graphs(config: LanguageConfig, folder: Path) -> None:
    """Write the graphs of a SmolVLM base into a checkpoint. Other backbones run on torch only."""
    if config.backbone != "smolvlm":
        return
    model = VisionLanguageModel(config.model_copy(update={"shared_embedding": True}))
    assert isinstance(model.base, SmolVLMNetworks)
    names = model.base.stored_names | {
        parameter: f"embedding.{name}"
        for name, parameter in model.embeddings["shared"].named_parameters()
    }
    encoder, decoder = _Encoder(model), _Decoder(model)
    _export(encoder, encoder.inputs(), ["tokens", "pooled"], names, graph_path(folder, "encoder"))
    inputs, path = decoder.inputs(), graph_path(folder, "decoder")
    outputs = ["hidden", "logits", *(f"next_{name}" for name in inputs if "cache" in name)]
    _export(decoder, inputs, outputs, names, path, decoder.dynamic_shapes())
    _export_trajectory(model.base.lm_head.in_features, graph_path(folder, "trajectory"))


class _Encoder(nn.Module):
    """`VisionLanguageModel.encode` for one view, with ONNX Runtime's fused attention."""

    def __init__(self, model: VisionLanguageModel) -> None:
        super().__init__()
        self.model = model
        AttentionInterface.register("onnxruntime", _fused_attention)
        encoder: Any = model.base.encoder
        encoder.config._attn_implementation = "onnxruntime"

    def inputs(self) -> dict[str, Tensor]:
        side = self.model.backbone.view_px
        return {"views": torch.zeros(1, side, side, 3, dtype=torch.uint8)}

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.encode(views, "opt")


def _fused_attention(module: Any, *tensors: Tensor, **_: Any) -> tuple[Tensor, None]:
    inputs = [tensor.transpose(1, 2).flatten(2) for tensor in tensors[:3]]
    attributes = {"num_heads": module.num_heads}
    name, like = "com.microsoft::MultiHeadAttention", inputs[0]
    return symbolic(name, inputs, attributes, dtype=like.dtype, shape=like.shape, version=1), None


class _Decoder(nn.Module):
    """The language model's layers, around an attention that updates its cache in place."""

    def __init__(self, model: VisionLanguageModel) -> None:
        super().__init__()
        self.language, self.lm_head = model.base.language, model.base.lm_head

    def inputs(self) -> dict[str, Tensor]:
        config = self.language.config
        cache = 1, config.num_key_value_heads, 16, config.head_dim
        return {
            "embeds": torch.zeros(1, 3, config.hidden_size),
            "positions": torch.zeros(1, 3, dtype=torch.int64),
            "bias": torch.zeros(1, 1, 3, 5),
            "wanted": torch.zeros(2, dtype=torch.int64),
            "length": torch.tensor(5, dtype=torch.int32),
        } | {f"cache_{n}": torch.zeros(cache) for n in range(2 * config.num_hidden_layers)}

    def dynamic_shapes(self) -> tuple:
        new, total, wanted, room = torch.export.dims("new", "total", "wanted", "room")
        caches = ({2: room},) * 2 * len(self.language.layers)
        return {1: new}, {1: new}, {2: new, 3: total}, {0: wanted}, None, caches

    def forward(
        self, hidden: Tensor, positions: Tensor, bias: Tensor, wanted: Tensor, length: Tensor,
        *caches: Tensor,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        config = self.language.config
        steps = torch.arange(config.max_position_embeddings, dtype=torch.float32)
        angles = steps[:, None] * self.language.rotary_emb.inv_freq
        shared = [(length - 1)[None], length, angles.cos(), angles.sin(), positions, bias]
        updated = []
        for index, layer in enumerate(self.language.layers):
            normed = _rms_norm(layer.input_layernorm, hidden)
            cache = caches[2 * index : 2 * index + 2]
            attended, *after = self._attend(layer.self_attn, normed, cache, shared)
            hidden = hidden + layer.self_attn.o_proj(attended)
            hidden = hidden + layer.mlp(_rms_norm(layer.post_attention_layernorm, hidden))
            updated += after
        hidden = _rms_norm(self.language.norm, hidden.squeeze(0).index_select(0, wanted))
        return hidden, self.lm_head(hidden), *updated

    def _attend(self, attention: Any, normed: Tensor, cache: tuple, shared: list[Tensor]) -> Any:
        # The adapters are merged into the weights when those are bound.
        linears = attention.q_proj.base_layer, attention.k_proj, attention.v_proj.base_layer
        query, key, value = (linear(normed) for linear in linears)
        config = self.language.config
        heads = {
            "num_heads": config.num_attention_heads,
            "kv_num_heads": config.num_key_value_heads,
        }
        return symbolic_multi_out(
            "com.microsoft::GroupQueryAttention",
            [query, key, value, *cache, *shared],
            {**heads, "do_rotary": 1},
            dtypes=[query.dtype] * 3,
            shapes=[tensor.shape for tensor in (query, *cache)],
            version=1,
        )


def _rms_norm(norm: Any, hidden: Tensor) -> Tensor:
    return nn.functional.rms_norm(hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _export_trajectory(hidden_size: int, path: Path) -> None:
    decoder = TrajectoryDecoder(hidden_size)
    widths = {
        "hidden": hidden_size,
        "image": hidden_size,
        "goal": 3,
        "previous": 6,
        "memory": WIDTH,
    }
    inputs = {name: torch.zeros(1, width) for name, width in widths.items()}
    names = {parameter: name for name, parameter in decoder.named_parameters()}
    _export(decoder, inputs, ["pose", "next_memory"], names, path, bound=False)


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    return values.Op(values.Opset(DOMAIN, 1), "Linear", _LINEAR)(input, weight, bias)


_LINEAR = onnx.defs.OpSchema(
    "Linear",
    DOMAIN,
    1,
    inputs=[onnx.defs.OpSchema.FormalParameter(name, "T") for name in ("input", "weight", "bias")],
    outputs=[onnx.defs.OpSchema.FormalParameter("output", "T")],
    type_constraints=[("T", ["tensor(float)"], "")],
)


def _export(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    names: Mapping[Any, str],
    path: Path,
    dynamic_shapes: tuple | None = None,
    bound: bool = True,
) -> None:
    """Export a module with each of its parameters as an input, called as `names` says."""
    with quiet():
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=dynamic_shapes,
            custom_translation_table={torch.ops.aten.linear.default: _linear} if bound else None,
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for name, parameter in module.named_parameters(remove_duplicate=False):
        if name in graph.initializers and (weight := graph.initializers.pop(name)).uses():
            weight.const_value, weight.name = None, names[parameter]
            graph.inputs.append(weight)
    _write(program.model_proto, path)


def _write(model: onnx.ModelProto, path: Path) -> None:
    drop_notes(model.graph)
    for node in model.graph.node:
        node.name = ""
    with atomic_path(path) as scratch:
        onnx.save(model, scratch)
