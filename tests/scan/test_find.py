from functools import partial

import numpy as np
import pytest
import shapely
from blobs import CONFIG, Blobs, paint, utm, write_tif
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from overfly.core import boxes
from overfly.core.errors import InputError
from overfly.imagery.scene import Scene
from overfly.inference import find as find_module
from overfly.inference.area import Area
from overfly.inference.find import find
from overfly.inference.merge import Candidates, merge
from overfly.inference.windows import cut_windows


@pytest.fixture(autouse=True, scope="module")
def small_windows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(find_module, "cut_windows", partial(cut_windows, core_px=320))
        yield


def scan(source, engine=None, **options):
    return find(Scene.open(source, "opt"), engine or Blobs(), CONFIG, **options)


def assert_same(found, truth, least_iou=0.95):
    assert len(found) == len(truth)
    assert (boxes.iou(np.array(truth)[:, None], found.xyxy_px).max(axis=1) >= least_iou).all()


def on_ground(*xyxy_px, resolution_m=1):
    to_lonlat = Transformer.from_crs(32631, 4326, always_xy=True).transform
    corners = boxes.corners(np.array(xyxy_px, float))
    return shapely.Polygon([to_lonlat(*(utm(resolution_m) @ tuple(xy))) for xy in corners])


@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([1.0, 2.0, 4.0]))
def test_cores_tile_the_scene_and_views_stay_inside(width, height, shrink):
    windows = cut_windows((width, height), [shrink])
    cores = np.array([window.core_px for window in windows])
    views = np.array([window.view_px for window in windows])
    assert boxes.areas(cores).sum() == width * height
    assert boxes.intersections(cores[:, None], cores).sum() == width * height
    assert (boxes.intersections(cores, views) == boxes.areas(cores)).all()
    assert views.min() == 0 and (views.max(axis=0)[2:] == (width, height)).all()


@given(st.integers(90, 330), st.integers(90, 330), st.integers(12, 290), st.integers(12, 120))
def test_an_object_on_a_seam_or_a_corner_is_one_whole_box(x, y, length, width):
    ship = [x, y, x + length, y + width]
    assert_same(scan(paint((640, 640), ship=[ship])), [ship])


@pytest.mark.parametrize("x", range(250, 340, 11))
def test_touching_objects_on_a_seam_stay_apart(x):
    cars = [[x + 20 * n, 290, x + 20 * n + 20, 340] for n in range(4)]
    assert_same(scan(paint((640, 640), vehicle=cars)), cars)


@pytest.mark.parametrize("shift", [0, 160])
def test_300_identical_cars_are_counted_wherever_the_grid_falls(shift):
    corners = np.mgrid[:20, :15].reshape(2, -1).T * (37, 51) + shift
    cars = np.hstack([corners, np.add(corners, (22, 44))])
    assert_same(scan(paint((960, 960), vehicle=cars)), cars)


def test_objects_in_each_corner_of_an_odd_sized_scene():
    cars = [[0, 0, 30, 14], [671, 0, 701, 14], [0, 319, 30, 333], [671, 319, 701, 333]]
    assert_same(scan(paint((701, 333), vehicle=cars)), cars)


def test_an_object_too_large_for_the_native_scale_is_found_without_a_resolution():
    ship = [100, 260, 700, 380]
    assert_same(scan(paint((960, 640), ship=[ship])), [ship])


@pytest.mark.parametrize("resolution_m", [0.02, 0.05, 0.1, 0.3])
def test_every_resolution_finds_the_same_cars(tmp_path, resolution_m):
    cars_m = np.array([[3, 3, 7.5, 4.8], [21, 12, 22.8, 16.5], [24, 24, 28.5, 25.8]])
    pixels = paint([round(30 / resolution_m)] * 2, vehicle=cars_m / resolution_m)
    engine = Blobs()
    found = scan(write_tif(tmp_path / "a.tif", pixels, utm(resolution_m)), engine)
    assert_same(found, cars_m / resolution_m, 0.85)
    assert found.length_m == pytest.approx(4.5, abs=0.2)
    assert engine.pixels_seen < 1000**2


def test_a_coarse_scene_is_enlarged_only_where_something_may_be(tmp_path):
    class Shortsighted(Blobs):
        def peaks(self, pixels, modality, min_scores):
            found = super().peaks(pixels, modality, min_scores)
            small = boxes.sizes(found.xyxy_px).max(axis=1) < 15
            return found._replace(scores=np.where(small, 0.2, found.scores))

    cars = [[20, 20, 29, 24], [252, 100, 261, 104], [316, 60, 325, 64]]
    engine = Shortsighted()
    path = write_tif(tmp_path / "a.tif", paint((640, 320), vehicle=cars), utm(0.5))
    assert_same(scan(path, engine), cars)
    engine.pixels_seen = 0
    assert_same(
        scan(write_tif(path, paint((320, 320), vehicle=cars[:1]), utm(0.5)), engine), cars[:1]
    )
    assert engine.pixels_seen < (2 * 320) ** 2 + 320**2


def test_impossible_lengths_are_dropped(tmp_path):
    ships = [[10, 10, 30, 16], [100, 100, 250, 130]]
    found = scan(write_tif(tmp_path / "a.tif", paint((300, 300), ship=ships), utm(10)))
    assert_same(found, ships[:1])


def test_asking_for_one_class_gives_its_boxes_in_the_full_search():
    pixels = paint((640, 320), ship=[[200, 20, 420, 70]], vehicle=[[300, 200, 340, 220]])
    everything, ships = scan(pixels), scan(pixels, classes=["ship"])
    assert everything.counts == {"ship": 1, "vehicle": 1}
    assert ships.to_json() == everything[everything.labels == "ship"].to_json()


def test_empty_windows_never_reach_the_detector():
    engine = Blobs()
    assert len(scan(paint((1280, 1280), vehicle=[[50, 50, 90, 70]]), engine)) == 1
    assert engine.pixels_seen < 400**2


def test_a_box_on_nodata_is_dropped(tmp_path):
    class Careless(Blobs):
        def peaks(self, pixels, modality, min_scores):
            return super().peaks(paint((300, 100), vehicle=cars), modality, min_scores)

    cars = [[20, 20, 60, 40], [220, 20, 260, 40]]
    pixels = paint((300, 100), vehicle=cars[:1])
    pixels[:, 150:] = 7
    path = write_tif(tmp_path / "a.tif", pixels, utm(0.1), nodata=7)
    assert_same(scan(path, Careless(), classes=["vehicle"]), cars[:1])


@pytest.mark.parametrize(
    ("area", "kept"),
    [
        (Area(bbox_px=(0, 0, 200, 200)), [0]),
        (Area(include=[on_ground(700, 0, 1280, 250)]), [2]),
        (Area(exclude=[on_ground(-50, -50, 690, 400)]), [2]),
        (Area((0, 0, 640, 300), exclude=[on_ground(0, 0, 100, 100)]), [1]),
    ],
)
def test_an_area_limits_results_and_work(tmp_path, area, kept):
    ships = np.array([[50, 50, 90, 60], [400, 50, 440, 60], [1000, 50, 1040, 60]])
    path = write_tif(tmp_path / "a.tif", paint((1280, 320), ship=ships), utm(1))
    limited, whole = Blobs(), Blobs()
    assert_same(scan(path, limited, area=area), ships[kept])
    assert_same(scan(path, whole), ships)
    assert limited.pixels_seen < whole.pixels_seen


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"area": Area(bbox_px=(500, 500, 600, 600))}, "outside"),
        ({"area": Area(include=[shapely.box(0, 0, 1, 1)])}, "no place"),
        ({"min_score": 40}, "0 to 1"),
        ({"min_score": float("nan")}, "0 to 1"),
    ],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        scan(paint((64, 64)), **options)


@pytest.mark.parametrize(("north", "inland"), [(6_000_000, False), (2_800_000, True)])
def test_a_ship_far_inland_is_marked_and_counted_apart(tmp_path, north, inland):
    pixels = paint((100, 100), ship=[[10, 10, 60, 20]])
    found = scan(write_tif(tmp_path / "a.tif", pixels, utm(1, north=north)))
    assert found.to_json()[0].get("inland", False) is inland
    assert (len(found), len(found.counted)) == (1, not inland)


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        # A double; neighbours that overlap; one box under two labels.
        ([(0, 0, 40, 20, 0.9, 0, 1), (2, 0, 42, 20, 0.8, 0, 1)], [0]),
        ([(0, 0, 40, 40, 0.9, 0, 1), (20, 10, 60, 50, 0.8, 0, 1)], [0, 1]),
        ([(0, 0, 40, 20, 0.9, 0, 1), (0, 0, 40, 21, 0.8, 1, 1)], [0]),
        # One end of a ship; a boat in the box of a slanting ship; a car on a ferry.
        ([(0, 0, 200, 80, 0.9, 1, 1), (0, 0, 500, 80, 0.8, 1, 4)], [1]),
        ([(0, 0, 20, 10, 0.7, 1, 1), (0, 0, 400, 400, 0.8, 1, 4)], [1, 0]),
        ([(10, 10, 50, 30, 0.9, 0, 1), (0, 0, 100, 40, 0.8, 1, 1)], [0, 1]),
    ],
)
def test_merging(rows, kept):
    table = np.array(rows, float)
    found = Candidates(table[:, :4], table[:, 4], table[:, 5].astype(int), table[:, 6])
    merged = merge(found, np.full(2, 0.4), np.array(["detector"] * 2))
    assert merged.xyxy_px.tolist() == table[kept, :4].tolist()


def test_merging_40_000_boxes_needs_no_table_of_all_pairs():
    corners = np.mgrid[:200, :100].reshape(2, -1).T * 30.0
    once = np.hstack([corners, corners + 25])
    scores = np.repeat([0.9, 0.8], len(once))
    found = Candidates(np.vstack([once, once + 1]), scores, np.zeros(40_000, int), np.ones(40_000))
    assert merge(found, np.array([0.4]), np.array(["detector"])).scores.tolist() == [0.9] * 20_000
