"""A checkpoint is a folder: `overfly.json`, and one file for each trained part."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from overfly.core.config import CheckpointConfig, first_fault
from overfly.core.errors import SetupError
from overfly.core.files import write_text

BUNDLED = Path(__file__).parent.parent / "weights"
CONFIG_FILE = "overfly.json"


@dataclass(frozen=True)
class Checkpoint:
    """A folder of trained parts and its config."""

    folder: Path
    config: CheckpointConfig

    @classmethod
    def open(cls, model: str | Path | None = None) -> Self:
        """Open a folder, a hub id, or by default the bundled weights."""
        folder = BUNDLED if model is None else Path(model)
        if not folder.exists():
            folder = _download(str(model))
        path = folder / CONFIG_FILE
        try:
            return cls(folder, CheckpointConfig.model_validate_json(path.read_bytes()))
        except OSError as error:
            raise SetupError(
                f"{folder} is not an Overfly checkpoint: it has no readable {CONFIG_FILE}. "
                "Give a folder that `overfly finetune` or `overfly train` wrote."
            ) from error
        except ValidationError as error:
            raise SetupError(
                f"Cannot read {path} ({first_fault(error, 'content')}). "
                "Restore the file, or upgrade Overfly if a later release wrote it."
            ) from error

    def part(self, name: str) -> Path:
        """The path of a file that must be in the checkpoint."""
        path = self.folder / name
        if not path.is_file():
            raise SetupError(f"The checkpoint {self.folder} lacks {name}. Copy the whole folder.")
        return path

    def save_config(self) -> None:
        """Write the config atomically."""
        write_text(self.folder / CONFIG_FILE, self.config.model_dump_json(indent=1) + "\n")


def _download(hub_id: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        patterns = ["*.json", "*.safetensors", "*.onnx"]
        return Path(snapshot_download(hub_id, allow_patterns=patterns))
    except Exception as error:  # The hub client has no common base for its errors.
        raise SetupError(
            f"The model {hub_id!r} is not a folder, and could not be downloaded from "
            "huggingface.co. Check its spelling and your connection."
        ) from error
