"""What can be found in an image, and the words for what cannot."""

from collections.abc import Iterable

from overfly.core.config import DetectorConfig
from overfly.core.errors import InputError
from overfly.core.modality import MODALITIES, MODALITY_NAMES
from overfly.core.words import listed, plural, sentence
from overfly.imagery.scene import Scene
from overfly.inference import scales
from overfly.tasks.names import resolve_name


def searchable(scene: Scene, config: DetectorConfig) -> list[str]:
    """The classes that were learnt in a scene's modality, and are large enough to see in it."""
    return list(scales.visible(config.supported(scene.modality), scales.resolution_of(scene)))


def why_not(scene: Scene, config: DetectorConfig, *labels: str) -> str | None:
    """Why some classes cannot be searched for, and what can. None if all of them can."""
    able, learnt = searchable(scene, config), config.supported(scene.modality)
    small = [label for label in labels if label in learnt and label not in able]
    unlearnt = [label for label in labels if label not in learnt]
    if not (small or unlearnt):
        return None
    parts = []
    if small:
        needed_m = max(scales.coarsest_m(learnt[label]) for label in small)
        parts.append(
            f"{too_small(scene, small)} That takes about {_metres(needed_m)} per pixel or finer."
        )
    if unlearnt:
        parts.append(_not_learnt(scene, config, unlearnt))
    if able:
        parts.append(f"In this image I can find {plurals(able)}.")
    if unlearnt:
        parts.append("To teach me more, draw some boxes and run `overfly finetune`.")
    return " ".join(parts)


def why_nothing(scene: Scene, config: DetectorConfig) -> str:
    """Why no class at all can be searched for."""
    learnt = config.supported(scene.modality).values()
    if not learnt:
        return f"I have not learnt to find anything in {MODALITY_NAMES[scene.modality]} images."
    easiest = max(learnt, key=scales.coarsest_m)
    return (
        f"The objects that I can find cannot be seen at {_metres(scene.resolution_m or 0)} per "
        f"pixel. Even {plural(easiest.label)} take about {_metres(scales.coarsest_m(easiest))} "
        "per pixel or finer."
    )


def too_small(scene: Scene, labels: Iterable[str]) -> str:
    """The sentence for classes that a scene is too coarse for."""
    return sentence(
        f"{plurals(labels)} cannot be seen at {_metres(scene.resolution_m or 0)} per pixel"
    )


def parse_classes(names: str | Iterable[str] | None, config: DetectorConfig) -> list[str] | None:
    """The labels that a user's names stand for: `Cars` is `vehicle`."""
    if names is None:
        return None
    labels = []
    for name in filter(None, map(str.strip, names.split(",") if isinstance(names, str) else names)):
        label, qualifier = resolve_name(name, config.classes)
        if label and qualifier:
            raise InputError(
                f"Unknown class {name!r}: {plurals([label])} are not told apart. Use {label!r}."
            )
        if not label:
            raise InputError(
                f"Unknown class {name!r}. The classes are {listed(sorted(config.classes))}. "
                "To teach another, run `overfly finetune`."
            )
        labels.append(label)
    if not labels:
        raise InputError(f"No class is named. Choose from {listed(sorted(config.classes))}.")
    return list(dict.fromkeys(labels))


def plurals(labels: Iterable[str], conjunction: str = "and") -> str:
    """`ships, people and vehicles`."""
    return listed(map(plural, labels), conjunction)


def _not_learnt(scene: Scene, config: DetectorConfig, labels: list[str]) -> str:
    elsewhere = [
        MODALITY_NAMES[modality]
        for modality in MODALITIES
        if set(labels) <= set(config.supported(modality))
    ]
    if not elsewhere and not set(labels) & set(config.classes):
        return f"I have not learnt to find {plurals(labels, 'or')}."
    only = f", only in {listed(elsewhere)} ones" if elsewhere else ""
    kind = MODALITY_NAMES[scene.modality]
    return f"I have not learnt to find {plurals(labels, 'or')} in {kind} images{only}."


def _metres(length_m: float) -> str:
    rounded = float(f"{length_m:.2g}")
    return f"{rounded * 100:g} cm" if rounded < 1 else f"{rounded:,g} m"
