import random

import numpy as np
import pytest
from PIL import Image

from overfly.datasets.pixels import view_pixels
from overfly.datasets.record import Question, Record
from overfly.datasets.samples import MAKERS
from overfly.datasets.samples.framing import frame, framings
from overfly.datasets.typical import Captions
from overfly.dialect.perception import read_objects
from overfly.dialect.reasoning import read_relation
from overfly.tasks.claims import contradictions

BOXES = [(20, 30, 60, 50), (64, 30, 90, 50), (200, 120, 230, 180)]


@pytest.fixture
def record(tmp_path):
    pixels = np.zeros((200, 300, 3), np.uint8)
    for x1, y1, x2, y2 in BOXES:
        pixels[y1:y2, x1:x2] = 255
    Image.fromarray(pixels).save(tmp_path / "street.png")
    return Record(
        image=tmp_path / "street.png", source="test", split="train", modality="ir", scene="street",
        width_px=300, height_px=200, xyxy_px=BOXES, labels=["vehicle", "vehicle", "person"],
        complete=["vehicle", "person", "bicycle"],
    )  # fmt: skip


def made(maker, record, times=30):
    rng = random.Random(0)
    samples = [sample for _ in range(times) for sample in MAKERS[maker](record, rng)]
    assert samples
    return samples


@pytest.mark.parametrize("turn", range(8))
@pytest.mark.parametrize("crop", [None, (10, 20, 220, 190)])
def test_boxes_move_with_their_view(record, turn, crop):
    framed = frame(record, crop, turn)
    bright = view_pixels(framed.view)[..., 0] > 127
    boxed = np.zeros(tuple(map(int, framed.size_px[::-1])), bool)
    for x1, y1, x2, y2 in framed.objects.xyxy_px.astype(int):
        boxed[y1:y2, x1:x2] = True
    assert np.array_equal(bright, boxed)


def test_all_makers_share_a_few_views_of_a_record(record):
    makers = [name for name in MAKERS if name.endswith("-paper") and "plan" not in name]
    views = {view for name in makers for sample in made(name, record) for view in sample.views}
    assert views == {framed.view for framed in framings(record)}


def test_written_boxes_and_rule_captions_are_true_of_their_view(record):
    by_view = {framed.view: framed for framed in framings(record)}
    for sample in made("detect-paper", record):
        framed = by_view[sample.views[0]]
        assert read_objects(sample.turns[0][1], framed.size_px).counts == framed.objects.counts
    for sample in made("caption-paper", record):
        counts = by_view[sample.views[0]].objects.counts
        assert not contradictions(sample.turns[0][1], counts, record.complete)


def test_peoples_relations_are_taught_in_place_of_the_rule(record):
    record.relations = [(0, "parked beside", 1)]
    assert {sample.turns[0][1] for sample in made("relate", record)} == {"parked beside"}
    assert read_relation(made("relate-paper", record)[0].turns[0][1]).relation == "parked beside"


def test_questions_about_sides_are_asked_only_of_the_unturned_image(record):
    record.questions = [Question(question="Is a road on the left?", answer="yes")]
    for sample in made("vqa-paper", record):
        if any("on the left" in prompt for prompt, _ in sample.turns):
            assert sample.views[0].turn == 0


def test_the_typical_caption_is_favoured_and_its_number_is_the_evidence(record):
    def captioned(*captions, split="train"):
        words = {"modality": "opt", "labels": [], "xyxy_px": [], "captions": [*captions]}
        return record.model_copy(update=words | {"split": split})

    own = captioned("Two planes are parked .", "Grass grows here .", "Grass grows there .")
    known = Captions()
    for other in (own, *[captioned("Some planes are parked .", "Wings shine .")] * 5):
        known.add(other)
    for _ in range(50):
        known.add(captioned("Grass grows here .", "Grass grows .", split="test"))
    own.typical_caption = known.typical(own)
    assert own.typical_caption == "Two planes are parked ."
    turns = [sample.turns[0] for sample in made("caption", own, 100)]
    assert 0 < sum("Grass" in caption for _, caption in turns) < 20
    assert all("2 airplanes" in prompt for prompt, caption in turns if "planes" in caption)


def test_rule_made_questions_agree_with_the_known_amounts(record):
    counts = {"roads": "7", "forests": "0"}
    questions = [Question(question=f"How many {k} are there?", answer=v) for k, v in counts.items()]
    wide = record.model_copy(
        update={"modality": "opt", "labels": [], "complete": [], "scene": "rural area"}
        | {"xyxy_px": [], "questions": questions}
    )
    turns = [turn for sample in made("vqa-paper", wide, 200) for turn in sample.turns]
    present = {(prompt.split()[-8], said) for prompt, said in turns if " present?" in prompt}
    assert {said for _, said in present} == {"yes.", "no."}
    assert ("road", "yes.") in present and ("forest", "yes.") not in present
    assert not any("harbor" in prompt for prompt, _ in turns)
