"""Loading the published DeepSeek-VL2 checkpoint by its own tensor names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from overfly.core.errors import SetupError

# From our parameters' names to the published ones, applied in this order.
_RENAMES = {
    r"^row_end$": "image_newline",
    r"^separator$": "view_seperator",
    r"^patch_embedding\.": "vision.patch_embed.proj.",
    r"^positions\.weight$": "vision.pos_embed",
    r"^encoder\.layers\.(\d+)\.self_attn\.[qkv]_proj": r"vision.blocks.\1.attn.qkv",
    r"^encoder\.layers\.(\d+)\.self_attn\.out_proj": r"vision.blocks.\1.attn.proj",
    r"^encoder\.layers\.(\d+)\.layer_norm": r"vision.blocks.\1.norm",
    r"^encoder\.layers\.": "vision.blocks.",
    r"^norm\.": "vision.norm.",
    r"^pool\.probe$": "pool.latent",
    r"^pool\.attention\.out_proj": "pool.proj",
    r"^pool\.layernorm": "pool.norm",
    r"^pool\.": "vision.attn_pool.",
    r"^projector\.": "projector.layers.",
    r"^language\.": "language.model.",
    r"^lm_head\.": "language.lm_head.",
}


def destinations(networks: nn.Module) -> dict[str, list[Tensor]]:
    """For each published tensor, the pieces of our parameters that its rows fill, in order."""
    pieces = defaultdict(list)
    # SigLIP registers k, v and then q; the fused projection has q first.
    for name, parameter in sorted(networks.named_parameters(), key=lambda p: "q_proj" not in p[0]):
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        for published, piece in _pieces(name, parameter.data):
            pieces[published].append(piece)
    return dict(pieces)


def load_weights(networks: nn.Module, folder: Path, dtype: torch.dtype) -> None:
    """Check every name and shape first. Then read one tensor at a time, straight into place."""
    with ExitStack() as stack:
        files = [stack.enter_context(_open(p)) for p in sorted(folder.glob("model*.safetensors"))]
        stored = [(name, file) for file in files for name in file.keys()]  # noqa: SIM118
        shapes = [(name, file.get_slice(name).get_shape()) for name, file in stored]
        _check(folder, shapes, destinations(networks))
        empty = {name: torch.empty(p.shape, dtype=dtype) for name, p in networks.named_parameters()}
        networks.load_state_dict(empty, assign=True)
        places = destinations(networks)
        for name, file in stored:
            parts = file.get_tensor(name).chunk(len(places[name]))
            for piece, part in zip(places[name], parts, strict=True):
                piece.copy_(part)


def _pieces(name: str, tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
    """transformers stacks what the checkpoint keeps apart."""
    owner, _, leaf = name.rpartition(".")
    if owner.endswith(".experts"):
        projections = ["gate", "up"] if leaf == "gate_up_proj" else ["down"]
        for number, expert in enumerate(tensor):
            for projection, rows in zip(projections, expert.chunk(len(projections)), strict=True):
                yield f"{owner}.{number}.{projection}_proj.weight", rows
    elif leaf.startswith("in_proj_"):
        for projection, rows in zip(["q", "kv", "kv"], tensor.chunk(3), strict=True):
            yield f"vision.attn_pool.{projection}.{leaf.removeprefix('in_proj_')}", rows
    else:
        yield name, tensor[None] if leaf == "pos_embed" else tensor


def _open(path: Path) -> Any:
    try:
        return safe_open(path, framework="pt")
    except (SafetensorError, OSError) as error:
        raise SetupError(f"{path} is damaged or incomplete. Download it again.") from error


def _check(
    folder: Path, shapes: list[tuple[str, list[int]]], places: dict[str, list[Tensor]]
) -> None:
    counts = Counter(name for name, _ in shapes)
    wanted = {name: [sum(map(len, own)), *own[0].shape[1:]] for name, own in places.items()}
    faults = {
        "missing": [name for name in wanted if name not in counts],
        "unused": [name for name in counts if name not in wanted],
        "in more than one file": [name for name, count in counts.items() if count > 1],
        "of the wrong shape": [name for name, shape in shapes if wanted.get(name, shape) != shape],
    }
    found = [
        f"{len(names)} {fault} (first: {names[0]})" for fault, names in faults.items() if names
    ]
    if found:
        raise SetupError(
            f"The tensors in {folder} do not fit its config.json: {'; '.join(found)}. "
            "Download the model again, into an empty folder."
        )
