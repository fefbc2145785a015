"""Classification: by the scene head among labels that it knows, else by the language model."""

from collections.abc import Iterable, Mapping

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.errors import InputError, SetupError
from overfly.core.modality import MODALITY_NAMES
from overfly.dialect.tokens import plain
from overfly.inference.see import Sight
from overfly.tasks.names import name_words
from overfly.tasks.prompts import choice_prompt
from overfly.tasks.scenes import label_shares
from overfly.tasks.study import Study

MAX_LABELS = 100
MAX_LABEL_CHARACTERS = 100
_LIKELY = 0.5
# Runners-up are named down to this probability.
_WORTH_SAYING = 0.05


def classify(study: Study, labels: list[str] | None = None, region_px: Box | None = None) -> Answer:
    """The likeliest of the user's labels, or of the scenes that were learnt."""
    if reason := study.too_large(region_px):
        return study.decline("classify", reason)
    sight = study.see(region_px)
    if labels:
        return verdict(study, _among(study, sight, labels))
    if not sight.scenes:
        kind = MODALITY_NAMES[study.scene.modality]
        raise SetupError(f"This model has learnt no {kind} scenes. Give --labels to choose among.")
    return verdict(study, sight.scenes)


def checked_labels(labels: str | Iterable[str]) -> list[str]:
    """A user's labels, spelt as given, without repeats."""
    given = [label.strip() for label in (labels.split(",") if isinstance(labels, str) else labels)]
    distinct: dict[str, str] = {}
    for label in filter(name_words, given):
        distinct.setdefault(spoken(label), label)
    if not 2 <= len(distinct) <= MAX_LABELS:
        raise InputError(
            f"Give from 2 to {MAX_LABELS} different labels, with commas between, "
            f"not {len(distinct):,}."
        )
    if max(map(len, distinct)) > MAX_LABEL_CHARACTERS:
        raise InputError(f"A label has over {MAX_LABEL_CHARACTERS} characters. Shorten it.")
    return list(distinct.values())


def spoken(label: str) -> str:
    """A label as the model reads it: `Dense_Residential` is `dense residential`."""
    return plain(label.replace("_", " ").replace(";", " ")).lower()


def likely_scene(sight: Sight, least: float = _LIKELY) -> str | None:
    """The scene head's guess, if it has one that is at least so probable."""
    name, probability = max(sight.scenes.items(), key=lambda item: item[1], default=(None, 0))
    return name if probability >= least else None


def verdict(study: Study, weights: Mapping[str, float]) -> Answer:
    """The answer for labels with these relative probabilities."""
    total = sum(weights.values())
    ranked = sorted(weights.items(), key=lambda item: -item[1])
    probabilities = {label: weight / total for label, weight in ranked}
    first, *others = (f"{label} ({share:.0%})" for label, share in probabilities.items())
    close = sum(share >= _WORTH_SAYING for share in probabilities.values()) - 1
    text = first + (f", or else {', '.join(others[: min(close, 2)])}" if close > 0 else "")
    rounded = {label: round(share, 5) for label, share in probabilities.items()}
    return study.answer("classify", text, label=ranked[0][0], probabilities=rounded)


def _among(study: Study, sight: Sight, labels: list[str]) -> dict[str, float]:
    """The model weighs the labels that the head knows against the rest; the head ranks its own."""
    known = {label: share + 1e-30 for label, share in label_shares(labels, sight.scenes).items()}
    if len(known) == len(labels):
        return known
    options = list(map(spoken, labels))
    chances = study.operations.choose(choice_prompt(options, likely_scene(sight)), [sight], options)
    weights = dict(zip(labels, chances.tolist(), strict=True))
    scale = sum(weights[label] for label in known) / (sum(known.values()) or 1)
    return weights | {label: share * scale for label, share in known.items()}
