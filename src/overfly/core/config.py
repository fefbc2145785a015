"""The versioned config that sits beside a checkpoint's weights."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from overfly.core.modality import Modality

DEFAULT_BASE = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_REVISION = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"


class Strict(BaseModel):
    """A model in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid")


def first_fault(error: ValidationError, whole: str) -> str:
    """The key that is wrong, or `whole` if no one key is, and what is wrong with it."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc'])) or whole}: {fault['msg']}"


class Support(Strict):
    """What the detector learnt of one class in one modality."""

    label: str
    modality: Modality
    min_score: float
    # Fine-tuning adds a network of its own, so that what was learnt before cannot be lost.
    network: str = Field("detector", pattern=r"^[a-z0-9-]+$")
    # The box's longer side, from the 5th to the 95th percentile of the training labels.
    size_px: tuple[float, float]
    # Finest and coarsest ground resolution of the training images, where known.
    resolution_m: tuple[float, float] | None = None
    # Shortest and longest that a real one can be, where known.
    length_m: tuple[float, float] | None = None
    # The resolution past which it cannot be seen. By default this follows from the above.
    coarsest_m: float | None = None


class DetectorConfig(Strict):
    """One class list for all modalities. A network's channels are a prefix of it."""

    classes: list[str]
    support: list[Support] = []

    def supported(self, modality: Modality) -> dict[str, Support]:
        """The classes that can be found in a modality."""
        return {entry.label: entry for entry in self.support if entry.modality == modality}


class LanguageConfig(Strict):
    """The base model, and the shape of what is trained on top of it."""

    backbone: Literal["smolvlm", "deepseek-vl2"] = "smolvlm"
    base: str = DEFAULT_BASE
    revision: str | None = None
    lora_rank: int = 64
    lora_alpha: int = 16
    shared_embedding: bool = False
    trajectory_decoder: bool = True
    # The most tiles that a picture is cut into, beside its global view. The paper has 9.
    tiles: int = 1
    # Rows of the two linear heads on the pooled encoder features.
    scenes: list[tuple[Modality, str]] = []
    contents: list[str] = []
    # The scenes whose captions, by people, were also taught from the prompt's hints alone.
    captioned_scenes: list[str] = []

    @model_validator(mode="after")
    def _pin_default_base(self) -> Self:
        if self.base == DEFAULT_BASE and self.revision is None:
            self.revision = DEFAULT_REVISION
        return self


class CheckpointConfig(Strict):
    """The content of `overfly.json`."""

    format_version: Literal[1] = 1
    language: LanguageConfig = LanguageConfig()
    detector: DetectorConfig | None = None
