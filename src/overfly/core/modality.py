"""The three kinds of imagery."""

from typing import Literal, get_args

from overfly.core.errors import InputError

Modality = Literal["opt", "sar", "ir"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
MODALITY_NAMES: dict[Modality, str] = {"opt": "optical", "sar": "SAR", "ir": "infrared"}


def parse_modality(text: str) -> Modality:
    """Read a modality as a user typed it."""
    for modality in MODALITIES:
        if text.strip().lower() == modality:
            return modality
    raise InputError(f"Unknown modality {text!r}. Use opt, sar or ir.")
