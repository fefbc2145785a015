import math

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import CRS, Geod, Transformer
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from overfly.imagery.camera import place_photo
from overfly.imagery.coast import far_inland
from overfly.imagery.scene import Scene

GEOD = Geod(ellps="WGS84")
BLANK = np.ones((301, 703), np.uint8)
POINTS_PX = np.array(
    [(0, 0), (703, 0), (703, 301), (0, 301), (88, 37), (351, 150), (615, 263)], float
)


def project(xy, source, target="EPSG:4326"):
    return np.column_stack(Transformer.from_crs(source, target, always_xy=True).transform(*xy.T))


def check(scene, expected_lonlat, within_px):
    lonlat = scene.place.to_lonlat(POINTS_PX)
    assert np.abs(lonlat[:, 0]).max() <= 180
    assert GEOD.inv(*lonlat.T, *expected_lonlat.T)[2].max() < within_px * scene.resolution_m
    assert np.abs(scene.place.to_px(lonlat) - POINTS_PX).max() < 0.01


@pytest.mark.parametrize(
    ("crs", "origin", "step", "turn_deg", "flip"),
    [
        ("EPSG:32631", (5e5, 57e5), 10, 30, -1),
        ("EPSG:32750", (3e5, 90e5), 0.3, 0, 1),
        ("EPSG:32660", (7e5, 57e5), 100, 0, -1),
        ("EPSG:4326", (179.7, -17), 0.001, 0, -1),
        ("EPSG:3857", (20_030_000, 1e6), 30, 0, -1),
        ("EPSG:3413", (-3515, 1505), 10, 0, -1),
    ],
)
def test_affine_corners(save, crs, origin, step, turn_deg, flip):
    cos, sin = step * math.cos(math.radians(turn_deg)), step * math.sin(math.radians(turn_deg))
    transform = Affine(cos, -sin * flip, origin[0], sin, cos * flip, origin[1])
    x, y = POINTS_PX.T * [[1], [flip]]
    expected = np.column_stack([origin[0] + x * cos - y * sin, origin[1] + x * sin + y * cos])
    check(Scene.open(save(BLANK, crs=crs, transform=transform)), project(expected, crs), 0.001)


@pytest.mark.parametrize(("lon", "lat"), [(12, 78), (179.5, -40), (40, 89.7)])
def test_curved_control_points(save, lon, lat):
    def truth(xy_px):
        """A swath that bends, 70 km wide."""
        x_m, y_m = xy_px.T * 100
        bent = np.column_stack([x_m + 900 * np.sin(y_m / 25e3), 2e-6 * x_m**2 - y_m])
        return project(bent, f"+proj=aeqd +lon_0={lon} +lat_0={lat} +ellps=WGS84")

    grid = np.array([(x, y) for x in np.linspace(0, 703, 5) for y in np.linspace(0, 301, 5)])
    gcps = [GroundControlPoint(y, x, *at) for (x, y), at in zip(grid, truth(grid), strict=True)]
    check(Scene.open(save(BLANK, gcps=gcps, crs="EPSG:4326")), truth(POINTS_PX), 0.5)


def test_three_control_points_in_metres(save):
    gcps = [GroundControlPoint(y, x, 5e5 + 2 * x, 57e5 - 2 * y) for x, y in POINTS_PX[:3]]
    expected = project(POINTS_PX * (2, -2) + (5e5, 57e5), "EPSG:32631")
    check(Scene.open(save(BLANK, gcps=gcps, crs="EPSG:32631")), expected, 0.001)


def test_rpcs_agree_with_gdal(save):
    rng = np.random.default_rng(0)
    sample, line, below = rng.normal(0, 0.01, (3, 20)) + np.eye(20)[[1, 2, 0]] * [[1], [-1], [1]]
    rpcs = RPC(
        *(120, 500, 48.2, 0.01, list(below), list(line), 150, 150),
        *(16.4, 0.03, list(below), list(sample), 351, 351),
    )
    with RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4) as gdal:
        expected = gdal.xy(*POINTS_PX.T[::-1], zs=[120] * len(POINTS_PX), offset="ul")
    check(Scene.open(save(BLANK, rpcs=rpcs)), np.column_stack(expected), 0.01)


@pytest.mark.parametrize(
    "crs", ["EPSG:32633", "EPSG:4326", "EPSG:3857", "+proj=utm +zone=33 +units=us-ft"]
)
def test_ground_resolution_in_any_unit(save, crs):
    ends = np.array([(15, 60), GEOD.fwd(15, 60, 90, 2)[:2], GEOD.fwd(15, 60, 180, 2)[:2]])
    origin, east, south = project(ends, "EPSG:4326", crs)
    transform = Affine(*np.column_stack([east - origin, south - origin, origin]).ravel())
    scene = Scene.open(save(BLANK, crs=crs, transform=transform))
    assert scene.resolution_m == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "world"), [("a.png", "a.pgw"), ("a.JPG", "a.JGW"), ("a.jpg", "a.wld")]
)
def test_a_world_file_needs_a_crs(tmp_path, name, world):
    Image.fromarray(BLANK).save(tmp_path / name)
    (tmp_path / world).write_text("2\r\n0\r\n0\r\n-2\r\n500001\r\n5699999\r\n")
    assert Scene.open(tmp_path / name).place is None
    (tmp_path / "a.prj").write_text(CRS.from_epsg(32631).to_wkt("WKT1_ESRI"))
    expected = project(POINTS_PX * (2, -2) + (5e5, 57e5), "EPSG:32631")
    check(Scene.open(tmp_path / name), expected, 0.001)


@pytest.mark.parametrize(
    "profile",
    [
        {"crs": None},
        {"transform": None},
        {"crs": 'LOCAL_CS["site",UNIT["metre",1]]'},
        {"gcps": [GroundControlPoint(n, n, n, n) for n in range(4)], "crs": "EPSG:4326"},
    ],
)
def test_no_place_is_invented(save, profile):
    scene = Scene.open(save(BLANK, **profile))
    assert (scene.place, scene.resolution_m) == (None, None)


def drone_photo(path, orientation=1, **fields):
    """600 x 400 px through a 36 mm lens, so 600 px of focal length, from 60 m up."""
    exif = Image.Exif()
    exif[274] = orientation
    exif.get_ifd(0x8769)[41989] = 36
    exif.get_ifd(0x8825).update({1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 15, 0)})
    pose = {"RelativeAltitude": 60, "GimbalYawDegree": 0, "GimbalPitchDegree": -90} | fields
    xmp = "".join(f"<drone-dji:{key}>{value:+.2f}</drone-dji:{key}>" for key, value in pose.items())
    Image.new("RGB", (600, 400), "green").save(path, exif=exif, xmp=xmp.encode())
    return Scene.open(path)


@pytest.mark.parametrize(
    ("fields", "xy_px", "bearing_deg", "reach_m"),
    [
        ({}, (300, 0), 0, 20),
        ({}, (600, 200), 90, 30),
        ({"GimbalYawDegree": 90, "FlightYawDegree": 0}, (300, 0), 90, 20),
        ({"GimbalYawDegree": -150, "GimbalRollDegree": 180}, (300, 0), 30, 20),
        ({"GimbalYawDegree": -120, "GimbalPitchDegree": -45}, (300, 200), -120, 60),
        ({"orientation": 6}, (400, 300), 0, 20),
    ],
)
def test_a_drone_photo_points_the_right_way(tmp_path, fields, xy_px, bearing_deg, reach_m):
    place = drone_photo(tmp_path / "a.jpg", **fields).place
    expected = GEOD.fwd(-70.25, -33.5, bearing_deg, reach_m)[:2]
    assert GEOD.inv(*place.to_lonlat([xy_px])[0], *expected)[2] < 0.05


def test_the_horizon_has_no_place_and_distance_adds_doubt(tmp_path):
    place = drone_photo(tmp_path / "a.jpg", GimbalPitchDegree=-15).place
    rows_px = np.array([(300, 0), (300, 60), (300, 200), (300, 400)])
    assert np.isnan(place.to_lonlat(rows_px)[:, 0]).tolist() == [True, True, False, False]
    far_m, near_m = place.uncertainty_m(rows_px)[2:]
    assert far_m > near_m > 3
    assert np.isnan(place.to_px([(-70.25, -33.51)])).all()


def test_a_photo_from_the_ground_has_no_place(tmp_path):
    assert drone_photo(tmp_path / "a.jpg", RelativeAltitude=-0.1).place is None


@given(st.floats(-180, 180), st.floats(-90, -45), st.floats(-180, 180), st.integers(1, 8))
def test_a_camera_sees_each_ground_point_at_its_own_pixel(yaw, pitch, roll, orientation):
    angles = {"GimbalYawDegree": yaw, "GimbalPitchDegree": pitch, "GimbalRollDegree": roll}
    at = {"GpsLatitude": 10, "GpsLongtitude": 179.9999, "RelativeAltitude": 80}
    tags = {k: str(v) for k, v in (angles | at | {"EXIF_FocalLengthIn35mmFilm": 50}).items()}
    place = place_photo(tags, (703, 703), orientation)
    assert np.abs(place.to_px(place.to_lonlat(POINTS_PX)) - POINTS_PX).max() < 0.01


def test_far_inland():
    dry = {"Sahara": (10, 25), "Outback": (134, -24)}
    afloat = {
        "Pacific": (180, 0),
        "Rotterdam": (4.39, 51.9),
        "Hamburg": (9.95, 53.53),
        "Suez Canal": (32.3, 30.7),
        "Lake Michigan": (-87, 43.5),
        "Caspian": (51, 42),
        "nowhere": (np.nan, np.nan),
    }
    assert far_inland(np.array([*dry.values()])).all()
    assert not far_inland(np.array([*afloat.values()])).any()
    assert far_inland(np.zeros((0, 2))).shape == (0,)
