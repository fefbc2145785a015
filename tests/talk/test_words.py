import itertools
import random

import pytest

from overfly.core.errors import InputError
from overfly.datasets.samples.route import routed_messages
from overfly.tasks import cues
from overfly.tasks.claims import contradictions, corrected
from overfly.tasks.comparisons import count_verdict, order_verdict
from overfly.tasks.names import resolve_name
from overfly.tasks.oversights import mended
from overfly.tasks.query import Length
from overfly.tasks.route_text import parse_route, write_route
from overfly.tasks.routing import gist, normalise, with_numbers
from overfly.tasks.scenes import label_shares
from overfly.tasks.sequels import images_meant, repeated

CLASSES = ["ship", "vehicle", "person", "storage tank", "bridge", "airplane", "solar_panel"]


@pytest.mark.parametrize(
    ("phrase", "label", "qualifier"),
    [
        ("Boats", "ship", ""),
        ("people", "person", ""),
        ("all visible oil-tanks", "storage tank", ""),
        ("solar panels", "solar_panel", ""),
        ("shps", "ship", ""),
        ("vehicels", "vehicle", ""),
        ("red cars", "vehicle", "red"),
        ("trucks", "vehicle", "trucks"),
        ("buoys", None, ""),
        ("shops", None, ""),
        ("plants", None, ""),
        ("ridges", None, ""),
        ("car park", None, ""),
        ("bicycles", None, ""),
    ],
)
def test_names_resolve_to_classes(phrase, label, qualifier):
    assert resolve_name(phrase, CLASSES) == (label, qualifier)


def test_a_users_own_class_beats_a_synonym():
    assert resolve_name("trucks", ["vehicle", "truck"]) == ("truck", "")
    assert resolve_name("red buoys", ["buoy", "red buoy"]) == ("red buoy", "")


def test_training_routes_read_back():
    messages = list(itertools.islice(routed_messages(random.Random(0)), 3000))
    assert len(set(messages)) > 2800
    for _, route in messages:
        assert write_route(parse_route(route)) == route


def test_a_route_gives_typed_arguments():
    request = parse_route("plan red cars >1.5km @not top left #nearest 2nd (pier 7) | mill =60m")
    target, via = request.queries
    assert (target.names, target.over.metres) == (("red cars",), 1500)
    assert (target.region, target.outside) == ("top left", True)
    assert (target.rank.count, target.rank.ordinal) == (2, True)
    assert target.rank.anchor.names == ("pier 7",)
    assert (via.names, request.altitude) == (("mill",), Length(60, "m"))


def test_a_gist_ignores_wording_but_not_arguments():
    def of(route):
        return gist(parse_route(route), CLASSES)

    assert of("count boats >0.2km") == of("count ships >200m")
    assert of("count red cars") == of("count cars !that are red") != of("count cars")
    assert of("count ships @north") != of("count ships @south")


@pytest.mark.parametrize(
    ("message", "text", "typed"),
    [
        ("Ships over 1,200 m", "ships over 1200 m", []),
        ("within 1,5 km", "within 1.5 km", []),
        ("in (10, 20, 30, 40).", "in [box].", [(10, 20, 30, 40)]),
        ("to 5,6 from 51.5, -0.1", "to [point] from [point2]", [(5, 6), (51.5, -0.1)]),
    ],
)
def test_numbers_are_taken_out_before_routing(message, text, typed):
    assert normalise(message) == (text, typed)


def test_a_start_and_a_target_are_never_swapped():
    request = with_numbers(parse_route("plan point ^point2"), [(1, 2), (3, 4)])
    assert (request.query.numbers, request.start.numbers) == ((1, 2), (3, 4))


def test_an_endless_message_is_refused():
    with pytest.raises(InputError, match="limit"):
        normalise("ships " * 1000)


@pytest.mark.parametrize(
    ("caption", "counts", "denied"),
    [
        ("Two white airplanes are stopped.", {"airplane": 2}, []),
        ("Two white airplanes are stopped.", {"airplane": 3}, ["airplane"]),
        ("An airplane with some cars beside it.", {"airplane": 1}, ["vehicle"]),
        ("Lots of cars.", {"vehicle": 1}, ["vehicle"]),
        ("There are 1,204 ships.", {"ship": 1204}, []),
        ("Two roads with cars on them.", {"vehicle": 7}, []),
        ("A red car and two white cars.", {"vehicle": 3}, []),
        ("No ships are here.", {"ship": 1}, ["ship"]),
    ],
)
def test_captions_are_checked_against_boxes(caption, counts, denied):
    assert [claim.label for claim in contradictions(caption, counts, CLASSES)] == denied


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("Are there more ships than cars?", "Yes."),
        ("Are there less ships than cars?", "No."),
        ("Is the number of ships equal to the number of cars?", "No."),
        ("Are ships over 50 m fewer than cars?", "No."),
        ("Are there more ships or cars?", None),
    ],
)
def test_a_comparison_of_three_with_two(message, verdict):
    assert order_verdict(message, 3, 2) == verdict


def test_a_count_is_held_against_a_number_but_not_a_length():
    assert count_verdict("are there more than five ships?", 5) == "No."
    assert count_verdict("are there at least 5 ships?", 5) == "Yes."
    assert count_verdict("are there over 50 m ships?", 5) is None


def test_labels_share_out_the_scenes():
    scenes = {"dense residential": 0.5, "sparse residential": 0.3, "harbor": 0.2}
    shares = label_shares(["Residential", "sparse_residential", "Port", "moon"], scenes)
    assert shares == {"Residential": 0.5, "sparse_residential": 0.3, "Port": 0.2}


@pytest.mark.parametrize(
    ("change", "meant"),
    [
        ("same cars", "count cars >100m @north"),
        ("same @south", "count ships >100m @south"),
        ("same <50m", "count ships <50m @north"),
        ("same <200m", "count ships >100m <200m @north"),
    ],
)
def test_a_sequel_changes_only_what_it_names(change, meant):
    earlier = parse_route("count ships >100m @north")
    assert repeated(earlier, parse_route(change).query) == parse_route(meant)


def test_a_message_picks_its_images():
    names = ["a.png", "b.png", "c.png"]
    assert images_meant("ships in the second image?", names, [0]) == [1]
    assert images_meant("and in C.PNG", names, [0]) == [2]
    assert images_meant("count them in each photo", names, [0]) == [0, 1, 2]
    assert images_meant("how long is it?", names, [2]) == [2]
    with pytest.raises(InputError, match="no image 5"):
        images_meant("describe image 5", names, [0])


@pytest.mark.parametrize(
    ("caption", "counts", "meant"),
    [
        ("There are two white airplanes.", {"airplane": 4}, "There are four white airplanes."),
        ("Lots of cars are parked.", {"vehicle": 2}, "two cars are parked."),
        ("A straight freeway with some cars on it.", {}, "A straight freeway."),
        ("Many ships are docked.", {}, None),
        ("Many ships are docked.", {"ship": 1}, None),
    ],
)
def test_a_caption_is_corrected_or_given_up(caption, counts, meant):
    assert corrected(caption, counts, CLASSES) == meant


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("ships over 200 m", [("200 m", 1)]),
        ("no longer than twenty-five metres", [("25 m", -1)]),
        ("a hundred and fifty feet or more", [("150 ft", 1)]),
        ("from 30 to 50m", [("30 m", 1), ("50 m", -1)]),
        ("over 14m and less than half a km", [("14 m", 1), ("0.5 km", -1)]),
        ("ignore those under 5 px", [("5 px", 0)]),
        ("more than 5 ships in a meadow", []),
    ],
)
def test_lengths_are_read_with_their_sense(text, limits):
    assert [(str(limit.length), limit.bound) for limit in cues.limits(text)] == limits


def test_directions_are_only_those_said():
    assert cues.directions("the north-east or the nothern half") == {"northeast", "north"}
    assert cues.directions("in the top half") == {"top"}
    assert cues.directions("how many are under 40 m at least, right?") == set()


@pytest.mark.parametrize(
    ("text", "route", "meant"),
    [
        ("how many ships over 90 m", "count ships", "count ships !90 m"),
        ("count ships longer than 90", "count ships", "count ships !longer than 90"),
        ("count cars, the red ones", "count cars", "count cars !red"),
        ("count cars in the top third", "count cars @top", "count cars @top !top third"),
        ("are there over 5 ships", "count ships", "count ships"),
        ("count red cars over 4 m", "count red cars >4m", "count red cars >4m"),
        ("go from [point] to a ship", "plan ship | point", "plan ship ^point"),
        ("go to the ship farthest from [point]", *["plan ship #farthest (point)"] * 2),
    ],
)
def test_what_a_route_overlooks_is_not_lost(text, route, meant):
    assert write_route(mended(parse_route(route), text)) == meant


@pytest.mark.parametrize(
    ("text", "route", "verb"),
    [
        ("which side is darker, the left or the right?", "relate #left | #right", "ask"),
        ("where is the brightest part?", "find #largest", "ask"),
        ("find the brightest ship", "find ship !brightest", "find"),
        ("only the darker ones", "find !darker", "find"),
        ("how far is the largest from the smallest?", "relate #largest | #smallest", "relate"),
    ],
)
def test_questions_about_the_look_of_a_part_are_not_about_objects(text, route, verb):
    assert mended(parse_route(route), text).verb == verb


@pytest.mark.parametrize(("scene", "label"), [("forest", "Rural"), ("intersection", "urban")])
def test_every_scene_speaks_for_its_setting(scene, label):
    shares = label_shares(["Rural", "urban"], {scene: 0.9, "rural area": 0.06, "urban area": 0.04})
    assert shares[label] > 0.9
