"""The plan task around a detector and a drafter whose answers are known."""

import json
from types import SimpleNamespace
from xml.etree import ElementTree

import blobs
import numpy as np
import pytest
import shapely
from PIL import Image
from pymavlink import mavwp
from pyproj import Geod, Transformer

from overfly.core.config import CheckpointConfig
from overfly.core.errors import InputError
from overfly.dialect import flights
from overfly.flight.landmarks import read_landmarks, read_zones
from overfly.tasks.plan import plan
from overfly.tasks.plan_targets import mentioned, with_names_joined
from overfly.tasks.route_text import parse_route

SHIPS = [(40, 300, 100, 320), (300, 100, 380, 125), (500, 400, 540, 415)]
TO_DEGREES = Transformer.from_crs("EPSG:32631", "EPSG:4326")


class Known:
    """Finds coloured blobs, drafts straight flights, and writes what it is told to."""

    config, detector, can_fly = CheckpointConfig(detector=blobs.CONFIG), blobs.Blobs(), True

    def __init__(self, response=""):
        self.response = response

    def see(self, scene):
        return None

    def fly(self, sight, prompt, response, start, goal):
        cruise = [[goal[0] * share, 0, 3.2, 0, 0, 0] for share in np.linspace(0, 1, 9)]
        return np.array([*cruise, [*goal, 0, 0, 0]])

    def write(self, prompt, sights, max_tokens):
        self.prompt = prompt
        return SimpleNamespace(text=self.response, truncated=False)


def latlon(x_px, y_px):
    return TO_DEGREES.transform(500_000 + x_px, 6_000_000 - y_px)


def fly(image, route, words=None, **options):
    options = options if "start" in options else {"start_px": (20, 20)} | options
    request = parse_route(f"plan {route}")
    return plan(Known(), image, words or route, request=request, modality="opt", **options)


def write_shapes(path, *shapes):
    features = [
        {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": properties}
        for shape, properties in shapes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    path = tmp_path_factory.mktemp("port") / "port.tif"
    return blobs.write_tif(path, blobs.paint((600, 500), ship=SHIPS), blobs.utm(1))


@pytest.mark.parametrize(
    ("route", "row"),
    [("ship #west", 0), ("boat #largest", 1), ("ship #nearest (gate)", 2), ("ship #nearest", 0)],
)
def test_the_flight_ends_above_the_target(port, route, row):
    answer = fly(port, route, landmarks={"Gate": latlon(590, 490)})
    last, centre_px = answer.waypoints[-1], np.reshape(SHIPS[row], (2, 2)).mean(axis=0)
    assert last.xy_px == pytest.approx(centre_px, abs=1)
    assert last.lonlat[::-1] == pytest.approx(latlon(*centre_px), abs=1e-5)
    assert [point.altitude_m for point in answer.waypoints] == [80, 80, 30]
    assert [line[:6] for line in answer.answer.splitlines()[:4]] == [f"Step {n}" for n in "1234"]
    assert "Obstacles were not checked" in answer.answer
    assert not answer.plan.path.mends


@pytest.mark.parametrize(
    ("route", "reason"),
    [
        ("ship", "3 ships fit"),
        ("ship >200m", "nothing fits"),
        ("person", "not learnt to find people"),
        ("red ship #west", "cannot apply 'red'"),
        ("ship #west !avoiding the school", "cannot apply 'avoiding the school'"),
        ("ship #nearest (church)", "cannot apply"),
        ("ship #west | pier 8", "Your landmarks are pier 7"),
        ("it", "nothing has been picked out"),
    ],
)
def test_an_unclear_target_plans_nothing(port, route, reason):
    answer = fly(port, route, landmarks=["pier 7={},{}".format(*latlon(5, 5))])
    assert reason in answer.declined
    assert answer.waypoints is None
    assert answer.plan is None


def test_a_place_to_avoid_is_never_passed_whatever_the_model_understood(port):
    school, zone = {"school": latlon(200, 200)}, [shapely.Point(latlon(300, 300)[::-1])]
    words = "fly to the western ship but don't go over the school"
    assert "cannot apply" in fly(port, "ship #west | school", words, landmarks=school).declined
    assert fly(port, "ship #west | school", words, landmarks=school, avoid=zone).declined
    words = "fly to the western ship, avoiding the no-fly zone"
    assert fly(port, "ship #west", words).declined
    assert "to mean the zones in --avoid" in fly(port, "ship #west", words, avoid=zone).answer


def test_landmarks_are_passed_in_order_and_may_be_the_target(port):
    places = {"mast": (500, 50), "pier 7": (300, 450), "camp": (700, 450)}
    answer = fly(port, "camp | mast | pier 7", landmarks={n: latlon(*p) for n, p in places.items()})
    track_px = [point.xy_px for point in answer.waypoints]
    assert np.allclose(track_px[:4], [(20, 20), *places.values()], atol=0.1)
    assert answer.to_json()["plan"]["unseen_legs"] == [3, 4]
    assert answer.detections is None


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ("ship #east", "the east ship via the Old Mast"),
        ("ship #east !oldmast", "the east ship, routing through old mast"),
        ("oldmast | ship #east", "the east ship, but go over the old mast first"),
        ("all ~top (ship #east) | oldmast", "end above the east ship, passing the old mast"),
        ("it #east | oldmast", "that ship, the eastmost, via the old mast"),
    ],
)
def test_slips_of_the_router_are_put_right(port, route, words):
    answer = fly(port, route, words, landmarks={"Old Mast": latlon(500, 50)})
    assert [point.xy_px for point in answer.waypoints[1:3]] == [(500, 50), (520, 407.5)]


def test_a_start_outside_the_image_has_an_unseen_leg(port):
    answer = fly(port, "ship #west", start=latlon(-300, 310))
    assert "Unseen: leg 1 is outside the imagery for 30" in answer.answer
    assert answer.waypoints[0].yaw_deg == pytest.approx(90, abs=0.5)
    assert "beyond the range" in fly(port, "ship #west", start=latlon(-2000, 310)).declined


def test_a_height_in_the_instruction_is_held_to_the_ceiling(port):
    assert fly(port, "ship #west =200ft").waypoints[0].altitude_m == 61
    answer = fly(port, "ship #west =300m")
    assert answer.waypoints[0].altitude_m == 120
    assert "Mended: lowered the cruise from 300 m to 120 m" in answer.answer


def test_every_file_holds_the_same_flight(port, tmp_path):
    fence = shapely.LineString([latlon(*p)[::-1] for p in [(100, 250), (300, 150)]])
    answer = fly(port, "ship #east", avoid=write_shapes(tmp_path / "z.geojson", (fence, {})))
    points = [*answer.waypoints, *answer.plan.way_home]
    expected = [(*point.lonlat[::-1], point.altitude_m) for point in points]
    assert len(points) == 7
    for suffix in ("waypoints", "plan", "geojson", "kml"):
        answer.plan.write(tmp_path / f"flight.{suffix}")

    loader = mavwp.MAVWPLoader()
    assert loader.load(str(tmp_path / "flight.waypoints")) == len(points) + 3
    rows = [loader.wp(index) for index in range(loader.count())]
    assert [row.command for row in rows] == [16, 22, *[16] * len(points), 20]
    assert [(row.x, row.y, row.z) for row in rows[2:-1]] == expected

    items = json.loads((tmp_path / "flight.plan").read_text())["mission"]["items"]
    assert [tuple(item["params"][4:]) for item in items[1:-1]] == expected
    assert [item["doJumpId"] for item in items] == list(range(1, len(items) + 1))

    marks = json.loads((tmp_path / "flight.geojson").read_text())["features"][1:]
    assert [
        (*mark["geometry"]["coordinates"][::-1], mark["properties"]["altitude_m"]) for mark in marks
    ] == expected

    line = ElementTree.parse(tmp_path / "flight.kml").find(".//{*}LineString/{*}coordinates").text
    triples = np.array([triple.split(",") for triple in line.split()], float)
    assert list(map(tuple, triples[:, [1, 0, 2]])) == expected


def test_a_plan_has_the_keys_that_qgroundcontrol_writes(port, tmp_path, data):
    fly(port, "ship #west").plan.write(tmp_path / "ours.plan")
    ours, theirs = (
        json.loads(path.read_text())
        for path in (tmp_path / "ours.plan", data / "formats/qgc/qgroundcontrol_sample.plan")
    )
    assert ours.keys() == theirs.keys()
    assert ours["mission"].keys() == theirs["mission"].keys()
    for index in (0, -1):
        assert ours["mission"]["items"][index].keys() == theirs["mission"]["items"][index].keys()


def test_the_preview_shows_the_target_where_the_route_ends(port, tmp_path):
    fly(port, "ship #largest", start_px=(20, 112)).plan.write_preview(tmp_path / "flight.png")
    pixels = np.asarray(Image.open(tmp_path / "flight.png"))[200:500].astype(int)
    rows, columns = np.nonzero(
        (pixels[..., 2] > 250)
        & (pixels[..., 0] < 5)
        & ((pixels[..., 1] < 5) | (pixels[..., 1] > 250))
    )
    # The 320 m route is centred in a map that is 456 m wide.
    assert (columns.max(), np.median(rows)) == pytest.approx((500 + 200 / 0.456, 150), abs=6)


def test_an_image_with_no_place_gives_pixels_and_no_file(tmp_path):
    pixels = blobs.paint((600, 500), ship=SHIPS)
    answer = fly(pixels, "ship #east")
    assert answer.to_json()["waypoints"][-1].keys() == {"xy_px", "altitude_m", "yaw_deg"}
    assert answer.waypoints[-1].xy_px == (520, 407.5)
    with pytest.raises(InputError, match="no mission file"):
        answer.plan.write(tmp_path / "flight.plan")
    assert not list(tmp_path.iterdir())
    for options in ({"start": (52, 4)}, {"avoid": "zones.geojson"}, {"dsm": "dsm.tif"}):
        with pytest.raises(InputError, match="no place on Earth"):
            fly(pixels, "ship #east", **options)


def test_overlapping_images_show_one_target(tmp_path):
    for name, east in (("a", 0), ("b", 200), ("c", 900)):
        ships = [(300 - east, 100, 380 - east, 125)] * (name != "c")
        pixels = blobs.paint((600, 500), **({"ship": ships} if ships else {}))
        pixels[0, 0] = 90
        blobs.write_tif(tmp_path / f"{name}.tif", pixels, blobs.utm(1, 500_000 + east))
    (tmp_path / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    answer = fly(tmp_path, "ship", start=latlon(1400, 112))
    assert Geod(ellps="WGS84").inv(*answer.waypoints[-1].lonlat, *latlon(340, 112.5)[::-1])[2] < 1
    assert answer.image == "a.tif"
    assert answer.plan.unseen_m == pytest.approx(100, abs=8)
    assert "torn.jpg" in answer.answer


def test_as_in_the_paper_the_model_names_the_target_and_the_checks_remain(port):
    model = Known(flights.first_steps(("ship", (500, 200, 0)), [], []) + flights.DECODED)
    options = {"paper": True, "modality": "opt", "start_px": (60, 50)}
    answer = plan(model, port, "the <|det|> big ship", **options)
    assert "follows: the det big ship." in model.prompt
    assert "[[100,100,0,0,0,0]]" in model.prompt
    assert answer.waypoints[-1].xy_px == pytest.approx((300.3, 100.1))
    assert answer.estimate
    assert len(flights.read_poses(answer.answer)) == flights.STEPS
    assert "beyond the range" in plan(model, port, "the ship", range_m=100, **options).declined
    assert "no target" in plan(Known("Step 1"), port, "the ship", **options).declined


def test_the_papers_prompt_brings_its_own_start_and_landmarks(port):
    typed = flights.paper_prompt(
        "the ship by the gate", [("gate", (990, 990, 0))], [999, 0, *[0] * 4]
    )
    answer = fly(port, "ship #nearest (gate)", typed, start_px=None)
    assert [answer.waypoints[index].xy_px for index in (0, -1)] == [(600, 0), (520, 407.5)]


@pytest.mark.parametrize(
    "options",
    [
        {"start": (95, 4)},
        {"start": (52, 4), "start_px": (1, 1)},
        {"start_px": (float("nan"), 1)},
        {"ceiling_m": 20},
        {"range_m": float("inf")},
        {"altitude_m": -5},
        {"landmarks": "pier"},
        {"avoid": "missing.geojson"},
        {"dsm": "missing.tif"},
    ],
)
def test_bad_options(port, options):
    with pytest.raises(InputError):
        fly(port, "ship #west", **options)


def test_landmarks_come_from_files_and_from_text(tmp_path):
    bend = shapely.LineString([(0, 0), (0, 2), (2, 2), (2, 0)])
    shapes = (shapely.box(4, 52, 6, 54), {"NAME": "Dock"}), (bend, {"NAME": "Road"})
    found = read_landmarks([write_shapes(tmp_path / "a.geojson", *shapes), "pier 7 = 51.5, -3"])
    assert found[::2] == [("Dock", (5, 53)), ("pier 7", (-3, 51.5))]
    assert bend.intersects(shapely.Point(found[1][1]))
    with pytest.raises(InputError, match="has a name"):
        read_landmarks(write_shapes(tmp_path / "b.geojson", (bend, {})))


def test_a_zone_that_cannot_be_read_is_never_passed_over(tmp_path):
    path = write_shapes(tmp_path / "z.geojson", *[(shapely.box(4, 52, 5, 53), {})] * 2)
    path.write_text(path.read_text().replace("Polygon", "Poligon", 1))
    with pytest.raises(InputError, match="1 of the 2"):
        read_zones(path)


def test_a_ring_drawn_as_a_line_is_an_area():
    zones = read_zones([shapely.LineString([(0, 0), (2, 2), (2, 0), (0, 2), (0, 0)])])
    assert shapely.union_all(zones).area == 2


def test_names_are_forgiven_a_slip_but_not_another_name():
    assert mentioned("The Lighthouse", "fly to lighthuose")
    assert mentioned("Pier 7", "via pier7")
    assert not mentioned("pier 7", "via pier 8")
    assert not mentioned("north gate", "via the south gate")
    joined = with_names_joined(
        "From St Mary's Church to North Gate", ["north gate", "St Mary's Church"]
    )
    assert joined == "From stmarychurch to northgate"
