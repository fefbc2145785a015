"""The interface of the engines that run the language side, and the choice between them."""

import ctypes
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from overfly.core.arrays import Floats, Ints, Mask, Pixels
from overfly.core.checkpoint import BUNDLED, Checkpoint
from overfly.core.config import DEFAULT_BASE
from overfly.core.errors import SetupError
from overfly.core.modality import Modality
from overfly.core.progress import Progress
from overfly.model.backbone import Backbone
from overfly.model.parts import GRAPHS, graph_path

EngineName = Literal["auto", "onnx", "torch"]
ENGINE_VARIABLE = "OVERFLY_ENGINE"


class Pass(NamedTuple):
    """One pass of the language model over n new positions."""

    embeds: Floats
    # The cache is cut to the first of these, and then gains all n.
    positions: Ints
    # Which of the n to give hidden states and logits for.
    wanted: Ints
    # (n, n): which earlier new positions each attends to, if not to all. All see the cache.
    visible: Mask | None = None


class LanguageEngine(Protocol):
    """Float32 arrays in and out. Threads may call at once, each with a cache of its own."""

    def encode(self, views: Pixels, modality: Modality) -> tuple[Floats, Floats]:
        """Each view's visual tokens, and its pooled encoder features."""

    def embed(self, ids: Ints) -> Floats:
        """The language model's input for token ids."""

    def new_cache(self) -> Any:
        """An empty key-value cache."""

    def extend(self, cache: Any, step: Pass) -> tuple[Floats, Floats]:
        """The wanted positions' last hidden states and next-token logits."""

    def fly(self, inputs: list[Floats], memory: Floats | None) -> tuple[Floats, Floats]:
        """One step of the trajectory decoder, as its `forward`. There is no memory at first."""


def open_engine(
    checkpoint: Checkpoint, backbone: Backbone, name: EngineName, progress: Progress
) -> LanguageEngine:
    """By default ONNX Runtime, unless there is a GPU to use or the checkpoint has no graphs."""
    graphs = find_graphs(checkpoint)
    if name == "auto":
        name = _chosen_engine() or ("torch" if graphs is None or _gpu_usable() else "onnx")
    if name == "torch":
        if not _torch_installed():
            raise SetupError(
                f"Running {checkpoint.config.language.base} this way needs torch. "
                "In Overfly's clone, run: pip install '.[train]'"
            )
        from overfly.engines.torch_language import TorchEngine

        return TorchEngine(checkpoint)
    if graphs is None:
        raise SetupError(f"The checkpoint {checkpoint.folder} has no ONNX graphs. Run it on torch.")
    from overfly.engines.onnx_language import OnnxEngine

    return OnnxEngine(checkpoint, backbone, graphs, progress)


def _chosen_engine() -> EngineName | None:
    chosen = os.environ.get(ENGINE_VARIABLE, "").strip().lower()
    if chosen not in ("", "auto", "onnx", "torch"):
        raise SetupError(f"{ENGINE_VARIABLE} is {chosen!r}. Set it to onnx or torch, or unset it.")
    return "onnx" if chosen == "onnx" else "torch" if chosen == "torch" else None


def find_graphs(checkpoint: Checkpoint) -> Path | None:
    """Graphs depend on the base alone, so the bundled ones serve any checkpoint on our base."""
    folders = [checkpoint.folder]
    if checkpoint.config.language.base == DEFAULT_BASE:
        folders.append(BUNDLED)
    whole = (f for f in folders if all(graph_path(f, graph).is_file() for graph in GRAPHS))
    return next(whole, None)


def _torch_installed() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers", "peft"))


def _gpu_usable() -> bool:
    """Importing torch takes seconds, so look for a driver first."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return _torch_installed() and import_module("torch").cuda.is_available()
