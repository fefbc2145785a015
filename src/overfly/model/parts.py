"""The files of a checkpoint's language side. Each part is one safetensors file."""

from typing import Literal, get_args

Part = Literal["embeddings", "heads", "adapters", "trajectory"]
PARTS: tuple[Part, ...] = get_args(Part)


def part_file(part: Part) -> str:
    """The name of a part's file. Without it, the part is as the base model has it."""
    return f"{part}.safetensors"
