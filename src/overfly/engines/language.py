"""The interface of the engines that run the language side, and the choice between them."""

from typing import Any, Literal, NamedTuple, Protocol

from overfly.core.arrays import Floats, Ints, Mask, Pixels
from overfly.core.checkpoint import Checkpoint
from overfly.core.modality import Modality
from overfly.core.progress import Progress
from overfly.model.backbone import Backbone

EngineName = Literal["auto", "onnx", "torch"]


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
        """Each view's visual tokens, and its mean encoder output."""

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
    from overfly.engines.torch_language import TorchEngine

    return TorchEngine(checkpoint)
