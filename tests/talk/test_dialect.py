import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overfly.core.detections import Detections
from overfly.dialect import perception, reasoning
from overfly.dialect.boxes import SCALE, read_boxes, write_boxes
from overfly.dialect.tokens import SPECIAL_TOKENS, plain
from overfly.tasks.paper_prompts import read_prompt
from overfly.tasks.relations import NINE_DIRECTIONS, RELATIONS, relations_among

SIZES = st.tuples(st.integers(100, 30_000), st.integers(100, 30_000))
LABELS = st.sampled_from(["ship", "storage tank", "type-a hut"])


@st.composite
def scenes(draw):
    """Boxes in separate cells of a grid, so that none is taken for another."""
    size_px = draw(SIZES)
    cells = np.reshape(draw(st.lists(st.integers(0, 99), unique=True, max_size=8)), (-1, 1))
    corners = np.c_[cells % 10, cells // 10]
    xyxy_px = np.c_[corners, corners + draw(st.floats(0.1, 1))] / 10 * np.tile(size_px, 2)
    labels = np.array(sorted(draw(LABELS) for _ in cells), str)
    return Detections(xyxy_px, labels, np.ones(len(cells))), size_px


def assert_same(read, written, size_px):
    assert read.labels.tolist() == written.labels.tolist()
    assert (abs(read.xyxy_px - written.xyxy_px) <= np.tile(size_px, 2) / SCALE * 0.501).all()


@given(scenes())
def test_a_detection_response_reads_back(scene):
    objects, size_px = scene
    response = perception.write_detection(objects, size_px)
    assert_same(perception.read_objects(response, size_px), objects, size_px)


@given(scenes(), st.sampled_from(sum(NINE_DIRECTIONS, ())))
def test_a_decomposition_reads_back(scene, direction):
    objects, size_px = scene
    parts = reasoning.Decomposition(direction, objects, relations_among(objects.xyxy_px))
    read = reasoning.read_decomposition(reasoning.write_decomposition(parts, size_px), size_px)
    assert (read.direction, read.relations) == (direction, parts.relations)
    assert_same(read.objects, objects, size_px)


@given(LABELS, st.sampled_from(RELATIONS), LABELS)
def test_a_relation_reads_back(subject, words, other):
    relation = reasoning.Relation(subject, words, other)
    assert reasoning.read_relation(reasoning.write_relation(relation)) == relation


@given(scenes(), st.floats(0, 1))
def test_a_response_cut_anywhere_gives_only_whole_boxes(scene, share):
    objects, size_px = scene
    parts = reasoning.Decomposition("left", objects, relations_among(objects.xyxy_px))
    response = reasoning.write_decomposition(parts, size_px)
    read = reasoning.read_decomposition(response[: round(share * len(response))], size_px)
    if read:
        assert_same(read.objects, objects[: len(read.objects)], size_px)
        assert read.relations == parts.relations[: len(read.relations)]


def test_the_papers_own_spelling_is_read():
    response = "There is 1 <|ref|>ship<|/ref|> <|det|>[[0, 0, 999, 333]]<|/det|> in the image."
    assert perception.read_objects(response, (1000, 300)).xyxy_px.tolist() == [[0, 0, 1000, 100]]


def test_a_small_box_in_a_wide_image_keeps_its_place():
    read = read_boxes(write_boxes([700, 200, 706, 206], (1000, 300)), (1000, 300))
    assert read[0] == pytest.approx([700, 200, 706, 206], abs=0.51)


@given(st.lists(st.sampled_from([*SPECIAL_TOKENS, "<", "|", ">", "<|", "|>", "det", " "])))
def test_users_text_never_holds_a_special_token(pieces):
    assert not any(token in plain("".join(pieces)) for token in SPECIAL_TOKENS)


def test_the_papers_prompts_work_as_typed():
    size_px, one, other = (1998, 999), (200, 100, 400, 300), (1000, 500, 1200, 900)
    relation = read_prompt(reasoning.relation_prompt(one, other, size_px, "ship"), size_px)
    assert relation.verb == "relate"
    assert np.allclose(relation.boxes, [one, other])
    region = read_prompt(reasoning.decomposition_prompt(one, size_px), size_px)
    assert region.verb == "decompose"
    assert np.allclose(region.query.numbers, one)
    assert read_prompt(perception.CLASSIFY_PROMPT.upper(), size_px).verb == "classify"
    assert read_prompt("how many ships?", size_px) is None
