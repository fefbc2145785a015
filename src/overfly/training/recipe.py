"""A recipe: one YAML file that says what to build, train and score."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, ValidationError

from overfly.core.config import LanguageConfig, Strict, first_fault
from overfly.core.errors import InputError
from overfly.datasets.build import BuildSettings
from overfly.datasets.readers.entry import reading
from overfly.datasets.sources import Source
from overfly.evaluation.settings import EvalSettings
from overfly.training.calibrate import CalibrateStage
from overfly.training.detector import DetectorStage
from overfly.training.heads import HeadsStage
from overfly.training.language import LanguageStage
from overfly.training.replay import ReplayStage

Stage = Annotated[
    DetectorStage | CalibrateStage | ReplayStage | LanguageStage | HeadsStage,
    Field(discriminator="kind"),
]


class TrainSettings(Strict):
    """The `train` section of a recipe. Stages run in order, each on the last one's weights."""

    output: Path
    # A checkpoint to go on from, or `bundled`. Otherwise training starts from the base model.
    start: str | None = None
    model: LanguageConfig = LanguageConfig()
    seed: int = 0
    workers: NonNegativeInt = 0
    precision: Literal["auto", "bf16", "float32"] = "auto"
    save_every_s: float = 60
    stages: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Stage]


class Recipe(Strict):
    """Paths are relative to the recipe's own folder."""

    sources: list[Source]
    build: BuildSettings
    train: TrainSettings | None = None
    eval: EvalSettings | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a recipe."""
        with reading(path, "a YAML recipe"):
            content = path.read_bytes()
        try:
            recipe = cls.model_validate(yaml.safe_load(content))
        except yaml.YAMLError as error:
            reason = " ".join(str(error).split())
            raise InputError(f"{path} is not valid YAML: {reason}. Correct that line.") from error
        except ValidationError as error:
            raise InputError(
                f"{path}: {first_fault(error, 'the recipe')}. docs/training.md lists the settings."
            ) from error
        for section in (*recipe.sources, recipe.build, recipe.train, recipe.eval):
            for name, value in section or ():
                if isinstance(value, Path):
                    joined = path.resolve().parent / value.expanduser()
                    setattr(section, name, Path(os.path.normpath(joined)))
        return recipe
