"""No written plan breaks a check. The judge here shares no code with the planner."""

from itertools import pairwise

import numpy as np
import pytest
import rasterio
import shapely
from blobs import write_tif
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink import mavwp
from pyproj import Transformer
from rasterio import Affine

from overfly.core.errors import InputError
from overfly.flight.airspace import Airspace
from overfly.flight.chart import Chart
from overfly.flight.limits import Limits, Refusal
from overfly.flight.local import LocalFrame
from overfly.flight.mend import mend
from overfly.flight.plan import FlightPlan
from overfly.flight.surface import Surface
from overfly.imagery.scene import Scene

HALF_M, CELL_M, NODATA = 400, 4, -9999
ORIGINS = [(4.1, 51.9), (179.999, -17.0), (-70.6, -33.4), (15.6, 78.2), (0.0, 0.0)]
EAST, NORTH = np.meshgrid(*(np.arange(-HALF_M + CELL_M / 2, HALF_M, CELL_M) * s for s in (1, -1)))


class World:
    """True metres around a start, by PROJ, with a surface model on a grid of them."""

    def __init__(self, folder, origin=ORIGINS[0], heights=None, zones=(), limits=None, **profile):
        self.folder, self.origin, self.heights, self.zones = folder, origin, heights, zones
        self.limits = limits or Limits()
        self.crs = f"+proj=aeqd +lon_0={origin[0]} +lat_0={origin[1]} +datum=WGS84"
        self.transformer = Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        self.dsm = None
        if heights is not None:
            grid = Affine(CELL_M, 0, -HALF_M, 0, -CELL_M, HALF_M)
            cells, profile = heights.astype("float32"), {"nodata": NODATA} | profile
            self.dsm = write_tif(folder / "dsm.tif", cells, grid, self.crs, **profile)

    def lonlat(self, xy_m):
        lon, lat = self.transformer.transform(*np.transpose(xy_m))
        return np.column_stack([np.where(lon < self.origin[0] - 180, lon + 360, lon), lat])

    def plan(self, *stops_m, draft=None, cruise_m=80):
        frame = LocalFrame(self.origin)
        zones = [shapely.transform(zone, self.lonlat) for zone in self.zones]
        airspace = Airspace(self.limits, frame, zones, self.dsm and Surface(self.dsm))
        places = frame.to_m(self.lonlat([(0, 0), *stops_m]))
        stops = [(f"stop {number}", xy_m) for number, xy_m in enumerate(places)]
        if draft is None:
            draft = np.column_stack([places, np.full((len(places), 4), cruise_m)])
        path = mend(draft, stops, airspace, cruise_m)
        scene = Scene.open(np.zeros((8, 8), np.uint8), "opt")
        return FlightPlan(stops, path, airspace, scene, Chart((8, 8)))

    def flown(self, plan):
        """The (n, 3) metres that a ground station reads from the plan's file."""
        plan.write(self.folder / "flight.waypoints")
        loader = mavwp.MAVWPLoader()
        loader.load(str(self.folder / "flight.waypoints"))
        _, *items, last = (loader.wp(index) for index in range(loader.count()))
        assert (items[0].command, last.command) == (22, 20)
        assert {item.frame for item in items} == {3}
        lat, lon, z = np.array([(item.x, item.y, item.z) for item in items]).T
        return np.column_stack([*self.transformer.transform(lon, lat, direction="INVERSE"), z])

    def faults(self, xyz_m, stops_m):
        found = set()
        ends_m = np.hypot(*xyz_m[[0, -1], :2].T)
        found |= {"home"} if ends_m.max() > 0.05 else set()
        found |= {"range"} if np.hypot(*xyz_m[:, :2].T).max() > self.limits.range_m else set()
        gaps_m = np.linalg.norm(xyz_m[:, None, :2] - np.array(stops_m), axis=-1)
        found |= {"stop"} if gaps_m.min(axis=0).max() > 0.05 else set()
        line = shapely.LineString(xyz_m[:, :2])
        found |= {"zone"} if any(line.distance(zone) < 10 for zone in self.zones) else set()
        over_target = xyz_m[gaps_m[:, -1].argmin(), :2], xyz_m[gaps_m[:, -1] < 0.05, 2].min()
        if over_target[1] < self.under(over_target[0], 0).max() + self.limits.hover_m - 0.01:
            found.add("hover")
        for a, b in pairwise(xyz_m):
            for point in np.linspace(a, b, int(np.linalg.norm(b - a) / 3) + 2):
                if self.heights is not None and point[2] < self.under(point, 10).max() + 14.99:
                    found.add("clearance")
                found |= {"gap"} if self.under(point, 10).min() < -5000 else set()
                if point[2] > self.under(point, 0).min() + self.limits.ceiling_m + 0.02:
                    found.add("ceiling")
        return found

    def under(self, point, radius_m):
        """Heights above take-off of every cell within a radius."""
        if self.heights is None:
            return np.zeros(1)
        column, row = int((point[0] + HALF_M) / CELL_M), int((HALF_M - point[1]) / CELL_M)
        near = slice(max(row - 4, 0), row + 5), slice(max(column - 4, 0), column + 5)
        dx, dy = (
            np.maximum(abs(grid[near] - at) - CELL_M / 2, 0)
            for grid, at in ((EAST, point[0]), (NORTH, point[1]))
        )
        middle = HALF_M // CELL_M
        return self.heights[near][np.hypot(dx, dy) <= radius_m] - self.heights[middle, middle]


def hill(x, y, height_m, width_m):
    return height_m * np.exp(-((EAST - x) ** 2 + (NORTH - y) ** 2) / width_m**2)


def block(x, y, height_m, half_m):
    return height_m * ((abs(EAST - x) < half_m) & (abs(NORTH - y) < half_m))


def random_world(folder, rng):
    heights = None
    if rng.random() < 0.7:
        heights = 300 + EAST * rng.normal(0, 0.15)
        for _ in range(4):
            heights += hill(*rng.uniform(-300, 300, 2), rng.uniform(-90, 160), rng.uniform(70, 200))
            heights += block(*rng.uniform(-250, 250, 2), rng.uniform(5, 170), rng.uniform(2, 30))
        heights[block(*rng.uniform(-300, 300, 2), 1, 12) > 0] = NODATA
    zones = [
        shapely.MultiPoint(rng.uniform(-250, 250, 2) + rng.normal(0, 35, (corners, 2))).convex_hull
        for corners in rng.integers(1, 7, rng.integers(0, 7))
    ]
    limits = Limits(rng.uniform(60, 150), rng.uniform(10, 50), rng.uniform(250, 700))
    return World(folder, ORIGINS[rng.integers(len(ORIGINS))], heights, zones, limits)


def test_no_written_plan_breaks_a_check(tmp_path):
    outcomes = []

    @settings(max_examples=150)
    @given(st.integers(0, 2**32))
    def flight_is_safe_or_refused(seed):
        rng = np.random.default_rng(seed)
        world = random_world(tmp_path, rng)
        stops_m = rng.uniform(-270, 270, (rng.integers(1, 4), 2))
        draft = np.linspace([0] * 6, [*stops_m[-1], 80, 0, 0, 0], 10)
        draft += rng.normal(0, rng.choice([0.5, 15, 400]), draft.shape)
        try:
            plan = world.plan(*stops_m, draft=draft, cruise_m=rng.uniform(5, 200))
        except Refusal:
            outcomes.append("refused")
            return
        outcomes.append("written")
        assert not world.faults(world.flown(plan), stops_m)

    flight_is_safe_or_refused()
    assert outcomes.count("written") > 60
    assert outcomes.count("refused") > 10


def test_the_judge_sees_each_fault(tmp_path):
    heights = block(100, 0, 90, 10) + block(250, 0, NODATA, 5)
    zones = [shapely.box(150, -5, 160, 5)]
    world = World(tmp_path, heights=heights, zones=zones, limits=Limits(range_m=290))
    reckless = np.array([[0, 0, 130], [50, 0, 80], [300, 0, 80], [300, 0, 20]], float)
    assert world.faults(reckless, [(0, 50), (300, 0)]) == {
        "home", "range", "stop", "zone", "hover", "clearance", "gap", "ceiling",
    }  # fmt: skip


def test_a_hill_is_climbed_under_a_ceiling_that_follows_it(tmp_path):
    world = World(tmp_path, heights=hill(180, 0, 150, 100))
    plan = world.plan((350, 0))
    assert max(point.altitude_m for point in plan.waypoints) > 160
    assert plan.path.mends[0].startswith("raised the cruise")
    assert len(plan.waypoints) < 12
    assert not world.faults(world.flown(plan), [(350, 0)])


def test_a_tower_above_the_ceiling_is_gone_round(tmp_path):
    world = World(tmp_path, heights=block(150, 0, 200, 25))
    plan = world.plan((300, 0))
    assert "too high" in plan.path.mends[0]
    assert not world.faults(world.flown(plan), [(300, 0)])


def test_the_way_home_goes_round_a_zone_too(tmp_path):
    horseshoe = shapely.box(100, -80, 250, 80) - shapely.box(140, -40, 300, 40)
    world = World(tmp_path, zones=[horseshoe])
    plan = world.plan((200, 0))
    assert plan.path.mends == ["went round a zone to avoid"]
    assert not world.faults(world.flown(plan), [(200, 0)])


def test_a_good_draft_is_kept(tmp_path):
    world = World(tmp_path, zones=[shapely.Point(150, 0).buffer(20)])
    draft = np.array([[x, y, z, 0, 0, 0] for x, y, z in [(0, 0, 80), (150, -50, 80), (300, 0, 30)]])
    plan = world.plan((300, 0), draft=draft)
    assert not plan.path.mends
    assert [150, -50] in plan.track_m.tolist()


@pytest.mark.parametrize("draft", [np.zeros((0, 6)), np.full((10, 6), np.nan)])
def test_an_unreadable_draft_is_replaced(tmp_path, draft):
    assert "replaced" in World(tmp_path).plan((100, 0), draft=draft).path.mends[0]


@pytest.mark.parametrize("heights", [None, EAST * 0])
def test_a_target_under_the_start(tmp_path, heights):
    world = World(tmp_path, heights=heights)
    assert not world.faults(world.flown(world.plan((0, 0))), [(0, 0)])


@pytest.mark.parametrize(
    ("world", "reason"),
    [
        ({"limits": Limits(range_m=299)}, "beyond the range"),
        ({"zones": [shapely.Point(300, 0).buffer(5)]}, "in a zone"),
        ({"zones": [shapely.Point(300, 0).buffer(60).exterior]}, "leave no way"),
        ({"zones": [shapely.box(100, -9e4, 120, 9e4)]}, "leave no way"),
        ({"heights": block(150, 8, NODATA, 3)}, "gap"),
        ({"heights": block(150, 8, NODATA, 3), "nodata": None}, "gap"),
        ({"heights": np.where(block(150, 8, 1, 3), np.nan, 0), "nodata": None}, "gap"),
        ({"heights": block(300, 0, 100, 4)}, "under the ceiling"),
    ],
)
def test_refusals(tmp_path, world, reason):
    with pytest.raises(Refusal, match=reason):
        World(tmp_path, **world).plan((300, 0))


def test_the_edge_of_the_surface_model_is_a_gap(tmp_path):
    with pytest.raises(Refusal, match="gap"):
        World(tmp_path, heights=EAST * 0).plan((HALF_M - 5, 0))


def test_heights_in_feet_and_packed_heights_are_converted(tmp_path):
    world = World(tmp_path, heights=block(150, 0, 2500, 20))
    with rasterio.open(world.dsm, "r+") as file:
        file.units, file.scales = ["ft"], [0.1]
    assert max(p.altitude_m for p in world.plan((300, 0)).waypoints) == pytest.approx(101.2)


def test_a_surface_model_that_could_be_misread_is_refused(tmp_path):
    grid = Affine(1, 0, 1e6, 0, -1, 2e5)
    in_feet = write_tif(tmp_path / "a.tif", np.zeros((4, 4), "float32"), grid, "EPSG:2263")
    with pytest.raises(InputError, match="metres or feet"):
        Surface(in_feet)
    with pytest.raises(InputError, match="picture"):
        Surface(write_tif(tmp_path / "b.tif", np.zeros((4, 4), "uint8"), grid))
