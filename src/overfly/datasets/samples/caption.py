"""Captions: people's where a record has them, and otherwise by rule from its boxes."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping

from overfly.core.modality import MODALITY_NAMES
from overfly.core.words import NUMBER_WORDS, listed, plural, sentence, with_article
from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.framing import Framed, any_framing, frame, is_boxed
from overfly.datasets.samples.hints import at_times_unseen, scene_hint
from overfly.datasets.samples.phrasebook import draw
from overfly.dialect.perception import CAPTION_PROMPT
from overfly.tasks.claims import claims, contradictions
from overfly.tasks.names import SYNONYMS
from overfly.tasks.prompts import caption_prompt
from overfly.tasks.relations import where_words

_TYPICAL_SHARE = 0.85
_SCENE_WORDS = {
    "aircraft": "an aircraft on the ground",
    "land": "an area of land",
    "street": "a street scene",
    "ship": "no objects",
    "ships": "no objects",
}


def make(record: Record, rng: random.Random) -> Iterator[Sample]:
    """A caption that agrees with the evidence in its prompt."""
    framed = any_framing(record, rng)
    scene = scene_hint(record, rng, missing=0.12, wrong=0.04)
    counts, where = framed.objects.counts, _where(framed, rng)
    if record.captions and not record.labels:
        caption = _peoples(record, rng)
        counts = _likely_counts(caption, record, rng)
    elif record.captions:
        framed, caption = frame(record), _peoples(record, rng)
        counts, where = framed.objects.counts, _where(framed, rng)
    elif record.modality != "opt" and (record.scene or is_boxed(record)):
        if counts and rng.random() < 0.3:
            counts = _other_counts(counts, rng)
        caption = _by_rule(record, counts, where, rng)
    elif record.scene and not record.labels:
        counts = _likely_counts("", record, rng)
        caption = _by_rule(record, {}, where, rng)
    else:
        return
    turn = caption_prompt(scene, counts, where), caption
    sample = framed.sample("caption", "grounded", [turn], "people" if record.captions else "rule")
    hinted = record.typical_caption and scene and scene == record.scene
    yield at_times_unseen(sample, rng) if hinted else sample


def make_paper(record: Record, rng: random.Random) -> Iterator[Sample]:
    """A caption from the picture alone."""
    if record.captions or is_boxed(record) or (record.scene and record.modality != "opt"):
        framed = any_framing(record, rng, crops=not record.captions)
        turn = caption_turn(framed, rng)
        yield framed.sample("caption", "paper", [turn], "people" if record.captions else "rule")


def caption_turn(framed: Framed, rng: random.Random) -> tuple[str, str]:
    """The paper's prompt, and a caption of the view."""
    if framed.record.captions and framed.view.crop_xyxy_px is None:
        return CAPTION_PROMPT, _peoples(framed.record, rng)
    return CAPTION_PROMPT, _by_rule(framed.record, framed.objects.counts, _where(framed, rng), rng)


def rule_caption(record: Record, rng: random.Random) -> str:
    """A sentence with the number, class and place of a record's objects."""
    framed = frame(record)
    return _by_rule(record, framed.objects.counts, _where(framed, rng), rng)


def _by_rule(record: Record, counts: Mapping[str, int], where: str, rng: random.Random) -> str:
    if counts:
        form = draw("caption_of_objects", rng).text
    else:
        form = draw("caption_of_scene" if record.scene else "caption_of_nothing", rng).text
    objects = listed(
        f"{NUMBER_WORDS[count] if count < len(NUMBER_WORDS) else f'{count:,}'} "
        + (label if count == 1 else plural(label))
        for label, count in counts.items()
    )
    # A scene named for its objects, with none of them in view, is only background.
    scene = "no objects" if record.labels else _scene_words(record.scene or "")
    words = {
        "OBJECTS": objects,
        "BE": "is" if sum(counts.values()) == 1 else "are",
        "WHERE": where,
        "KIND": MODALITY_NAMES[record.modality],
        "SCENE": scene,
    }
    for slot, word in words.items():
        form = form.replace(slot, word)
    return sentence(form)


def _scene_words(scene: str) -> str:
    return _SCENE_WORDS.get(scene) or with_article(scene) + " scene" * (not scene.endswith("area"))


def _where(framed: Framed, rng: random.Random) -> str:
    if len(framed.objects):
        return where_words(framed.objects.xyxy_px, framed.size_px)
    return draw("whereabouts", rng).text


def _peoples(record: Record, rng: random.Random) -> str:
    typical = rng.random() < _TYPICAL_SHARE and record.typical_caption
    caption = typical or rng.choice(record.captions)
    return sentence(caption.replace(" .", ".").replace(" ,", ","))


def _likely_counts(caption: str, record: Record, rng: random.Random) -> dict[str, int]:
    """What the detector might find, for a record with words but no boxes."""
    counts: Counter[str] = Counter()
    for claim in claims(caption, SYNONYMS):
        spread = {1: 3, 2: 6}.get(claim.least, 70)
        vague = claim.least + int(spread * rng.random() ** 2) + 3 * (claim.least == 3)
        counts[claim.label] += vague if claim.most is None else claim.most
    if contradictions(caption, counts, SYNONYMS):
        counts = Counter({c.label: c.most or c.least for c in claims(caption, SYNONYMS)})
    for label in sorted(set(record.contains or ()) & set(SYNONYMS) - set(counts)):
        counts[label] = rng.choice([0, 0, 1, 1, 2, 3, 5, 8, 13])
    if rng.random() < 0.6:
        counts.pop("harbor", None)
    if rng.random() < 0.05:
        counts[draw("noun", rng).text] = rng.randint(1, 9)
    return dict((+counts).most_common())


def _other_counts(counts: Mapping[str, int], rng: random.Random) -> dict[str, int]:
    """Larger numbers and further classes than the data has, so that any are copied."""
    labels = [*counts, *(draw("noun", rng).text for _ in range(rng.choice([0, 0, 1, 2])))]
    return dict(
        Counter({label: int(10 ** (3.4 * rng.random() ** 2)) for label in labels}).most_common()
    )
