"""Our prompts, which put evidence before the language model. Training samples use them too."""

from collections.abc import Iterable, Mapping

from overfly.core.arrays import Box
from overfly.core.words import counted
from overfly.dialect.boxes import Size, write_boxes

DETAIL_PROMPT = "Describe this image in detail."


def caption_prompt(scene: str | None, counts: Mapping[str, int], where: str) -> str:
    """Ask for a caption, given the scene head's guess and the boxes."""
    found = ", ".join(counted(count, label) for label, count in counts.items())
    return f"{_hint('Scene', scene)}Found: {f'{found}, {where}' if found else 'nothing'}. Caption:"


def closed_prompt(question: str, scene: str | None, contents: Iterable[str]) -> str:
    """Ask a question whose answer is yes, no or a number, given the two heads' guesses."""
    seen = _hint("Contains", ", ".join(sorted(contents)))
    return f"{_hint('Scene', scene)}{seen}Question: {question}"


def choice_prompt(labels: Iterable[str], scene: str | None) -> str:
    """Ask which label fits, given the scene head's guess, which may be none of them."""
    return f"{_hint('Guess', scene)}Which fits this image best: {'; '.join(labels)}?"


def contact_prompt(
    names: tuple[str, str], xyxy_px: tuple[Box, Box], size_px: Size, layout: str
) -> str:
    """Ask what one object is to another that it touches, given how their boxes lie."""
    subject, other = (
        f"{name} {write_boxes(box, size_px)}" for name, box in zip(names, xyxy_px, strict=True)
    )
    return f"Subject: {subject}. Object: {other}. Layout: {layout}. Relation:"


def _hint(name: str, value: str | None) -> str:
    return f"{name}: {value}. " if value else ""
