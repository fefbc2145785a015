"""Routes run on painted objects, whose right answers are known. No language model is loaded."""

import numpy as np
import pytest
from blobs import CONFIG, Blobs, paint, utm, write_tif

from overfly import Conversation, InputError, Scene
from overfly.core.checkpoint import Checkpoint
from overfly.core.config import CheckpointConfig
from overfly.inference.operations import Operations
from overfly.tasks.dispatch import respond
from overfly.tasks.route_text import parse_route
from overfly.tasks.study import Study

SHIPS = [(50, 50, 150, 80), (200, 60, 240, 80), (450, 100, 510, 120), (100, 480, 130, 500)]


@pytest.fixture
def operations(tmp_path):
    config = CheckpointConfig(detector=CONFIG)
    config.language.base = "no language model is needed"
    operations = Operations(Checkpoint(tmp_path, config))
    operations._detector = Blobs()
    return operations


@pytest.fixture
def talk(operations, tmp_path):
    def about(transform=None):
        pixels = paint((600, 600), ship=SHIPS)
        source = write_tif(tmp_path / "port.tif", pixels, transform) if transform else pixels
        study = Study(operations, Scene.open(source, "opt"))
        return lambda route, message="": respond(study, parse_route(route), message, False)

    return about


def rows(answer):
    gaps = abs(answer.detections.xyxy_px[:, None] - SHIPS).max(axis=2)
    assert (gaps.min(axis=1) < 4).all()
    return sorted(gaps.argmin(axis=1).tolist())


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("count boats", [0, 1, 2, 3]),
        ("count ships >100m", [0, 2]),
        ("count ships >50px", [0, 2]),
        ("count ships >200ft <0.1km", [1]),
        ("count ships @north", [0, 1, 2]),
        ("count ships @not top left", [2, 3]),
        ("count ships ~near 200m (ship #largest)", [1]),
        ("count ships ~far 200m (ship #largest)", [2, 3]),
        ("count ships ~near 250m (ships)", [0, 1]),
        ("count ships ~south (ship #east)", [3]),
        ("count ships ~in (sea)", [0, 1, 2, 3]),
        ("count ships %0.95", []),
        ("count all -ships", []),
    ],
)
def test_a_count_is_of_the_boxes_that_fit(talk, route, expected):
    answer = talk(utm(2))(route)
    assert (rows(answer), answer.count) == (expected, len(expected))


def test_turns_build_on_each_other_with_one_scan(talk, operations):
    ask = talk(utm(2))
    assert ask("find ships").count == 4
    scanned = operations.detector.pixels_seen
    biggest = ask("size #largest")
    assert rows(biggest) == [0]
    assert "200 m long" in biggest.answer
    assert rows(ask("find #nearest (it)")) == [1]
    assert ask("relate them").distance_m == pytest.approx(2 * np.hypot(120, 5), abs=3)
    assert ask("count >100m").count == 2
    assert rows(ask("count them @east")) == [2]
    assert ask("count <100m").count == 2
    assert operations.detector.pixels_seen == scanned


def test_compass_words_follow_the_map_and_sides_follow_the_picture(talk):
    ask = talk(utm(2, turn_deg=180))
    assert rows(ask("find ships @north")) == rows(ask("find ships @bottom")) == [3]
    assert rows(ask("find ships #west")) == rows(ask("find ships #right")) == [2]
    assert ask("decompose @north").direction == "lower"


@pytest.mark.parametrize(
    ("route", "named"),
    [
        ("count red ships", "red"),
        ("count ships !at anchor", "at anchor"),
        ("count tankers", "tankers"),
        ("count ships >100m", "no scale"),
        ("count ships ~near (lighthouse)", "lighthouse"),
        ("count ships, buoys", "buoys"),
    ],
)
def test_what_cannot_be_applied_is_named_and_gives_no_count(talk, route, named):
    answer = talk()(route)
    assert answer.count is None
    assert named in answer.answer


def test_a_qualifier_still_holds_in_the_next_turn(talk):
    ask = talk()
    ask("find red ships")
    assert ask("count them @top").count is None


@pytest.mark.parametrize("route", ["find roads", "find people", "size roads", "count cars"])
def test_what_cannot_be_found_is_declined_without_a_scan(talk, operations, route):
    answer = talk(utm(4))(route)
    assert "I can find ships" in answer.declined
    assert (answer.count, answer.detections, operations.detector.pixels_seen) == (None, None, 0)


def test_a_comparison_gives_both_numbers(talk):
    answer = talk()("compare ships @left | @right", "Are there fewer ships left than right?")
    assert answer.answer.startswith("No. I found 3 ships in the left half and 1 ship")


def test_a_relation_has_classes_distance_and_bearing(operations, tmp_path):
    path = write_tif(tmp_path / "port.tif", paint((600, 600), ship=SHIPS), utm(2))
    conversation = Conversation(operations, path, modality="opt")
    answer = conversation.relate((95, 470, 135, 510), (65, 40, 165, 90))
    assert (answer.subject, answer.relation, answer.object) == ("ship", "below", "ship")
    assert (answer.distance_m, answer.bearing_deg) == pytest.approx((850, 180), abs=1)
    assert conversation.relate((300, 300, 340, 340), SHIPS[0]).subject == "object"
    for box, fault in [((50, 50, 40, 90), "empty"), ((700, 0, 800, 50), "outside")]:
        with pytest.raises(InputError, match=fault):
            conversation.relate(box, SHIPS[0])


def test_the_numbers_of_a_decomposition_agree(operations):
    conversation = Conversation(operations, paint((600, 600), ship=SHIPS), modality="opt")
    answer = conversation.decompose("the upper half")
    assert (answer.direction, rows(answer), answer.count) == ("upper", [0, 1, 2], 3)
    assert [relation for _, relation, _ in answer.relations] == ["left of", "left of"]
    for words in ("are 3 entities", "3 ships", "are 2 relations", "1 object type with 2 inter"):
        assert words in answer.answer
    assert conversation.decompose("400,400,600,600").count == 0
    with pytest.raises(InputError, match="Cannot read the region"):
        conversation.decompose("1,2,3")


def test_edited_boxes_replace_the_scan(operations):
    conversation = Conversation(operations, paint((600, 600), ship=SHIPS), modality="opt")
    conversation.edit(conversation.detections()[:1])
    assert conversation.decompose((0, 0, 600, 600)).count == conversation.detect().count == 1


def test_a_scene_too_large_to_view_asks_for_a_region(operations, tmp_path):
    path = write_tif(tmp_path / "strip.tif", paint((9000, 600), ship=SHIPS), utm(2))
    study = Study(operations, Scene.open(path, "opt"))
    for route in ("caption", "classify", "ask", "any road"):
        assert "Give a region" in respond(study, parse_route(route), "?", False).declined
    assert respond(study, parse_route("count ships"), "", False).count == 4
