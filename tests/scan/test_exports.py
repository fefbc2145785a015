import csv
import json
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import numpy as np
import pyogrio.raw
import pytest
import shapely
from blobs import paint, utm, write_tif
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor
from pyproj import Transformer
from rasterio import Affine

from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.geojson import polygon
from overfly.exports.colours import colour_of
from overfly.exports.layer import Layer
from overfly.exports.preview import preview
from overfly.exports.vectors import write
from overfly.imagery.scene import Scene
from overfly.imagery.vectors import read_polygons, read_shapes

BOXES = np.array([[0, 0, 6, 6], [671, 0, 701, 14], [0, 319, 30, 333], [601, 313, 701, 333.0]])
FORMATS = ["geojson", "gpkg", "kml", "csv"]


def found_on(scene, xyxy=BOXES, label="ship"):
    count = len(xyxy)
    return Detections(xyxy, np.full(count, label), np.linspace(0.9, 0.5, count), scene.place)


def open_tif(folder, transform, crs="EPSG:32631", name="scene.tif"):
    return Scene.open(write_tif(folder / name, paint((701, 333)), transform, crs), "opt")


def layer_of(scene, xyxy=BOXES, label="ship"):
    return Layer.of(scene, found_on(scene, xyxy, label))


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "kml"])
def test_all_four_corners_land_where_the_pixel_box_says(tmp_path, suffix):
    transform = utm(0.5, turn_deg=30)
    write(tmp_path / f"out.{suffix}", [layer_of(open_tif(tmp_path, transform))])
    to_utm = Transformer.from_crs(4326, 32631, always_xy=True).transform
    shapes = read_shapes(tmp_path / f"out.{suffix}")
    assert len(shapes) == len(BOXES)
    for shape, box in zip(shapes, BOXES, strict=True):
        ring_px = [~transform @ to_utm(*lonlat) for lonlat in shape.geometry.exterior.coords]
        assert shapely.hausdorff_distance(shapely.Polygon(ring_px), shapely.box(*box)) < 0.01
        assert shape.geometry.exterior.is_ccw
        assert shape.attributes["label"] == "ship"


def test_a_geopackage_is_in_the_crs_of_its_images_or_else_wgs84(tmp_path):
    first = layer_of(open_tif(tmp_path, utm(2)))
    write(tmp_path / "one.gpkg", [first])
    meta, _, wkb, _ = pyogrio.raw.read(tmp_path / "one.gpkg")
    assert meta["crs"] == "EPSG:32631"
    assert shapely.from_wkb(wkb[0]).bounds == pytest.approx((500_000, 5_999_988, 500_012, 6e6))
    write(
        tmp_path / "two.gpkg", [first, layer_of(open_tif(tmp_path, utm(2), "EPSG:32632", "b.tif"))]
    )
    assert pyogrio.read_info(tmp_path / "two.gpkg")["crs"] == "EPSG:4326"
    images = [shape.attributes["image"] for shape in read_shapes(tmp_path / "two.gpkg")]
    assert images == ["scene.tif"] * 4 + ["b.tif"] * 4


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's ogrinfo")
@pytest.mark.parametrize("suffix", FORMATS)
def test_ogrinfo_opens_placed_unplaced_and_cut_features(tmp_path, suffix):
    across = open_tif(tmp_path, Affine(1e-5, 0, 179.9935, 0, -1e-5, 10), "EPSG:4326")
    layers = [layer_of(across), layer_of(Scene.open(paint((701, 333)), "opt"))]
    write(tmp_path / f"out.{suffix}", layers)
    command = ["ogrinfo", "-ro", "-al", tmp_path / f"out.{suffix}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert done.stdout.count("OGRFeature(") == 8


@pytest.mark.parametrize("suffix", [*FORMATS, "json"])
def test_finding_nothing_still_writes_a_file_that_opens(tmp_path, suffix):
    path = tmp_path / f"out.{suffix.upper()}"
    write(path, [layer_of(open_tif(tmp_path, utm(1)), BOXES[:0])])
    if suffix == "json":
        assert json.loads(path.read_text())["annotations"] == []
    elif suffix == "kml":
        assert not ElementTree.parse(path).findall(".//{*}Placemark")
    else:
        assert pyogrio.read_info(path, force_feature_count=True)["features"] == 0


def test_an_image_with_no_place_gets_no_coordinates(tmp_path):
    scene = Scene.open(paint((701, 333)), "opt")
    for suffix in FORMATS:
        write(tmp_path / f"out.{suffix}", [layer_of(scene)])
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert [item["geometry"] for item in features] == [None] * 4
    assert set(features[0]["properties"]) == {"image", "label", "score", "xyxy_px"}
    assert read_shapes(tmp_path / "out.gpkg") == []
    assert "coordinates" not in (tmp_path / "out.kml").read_text()
    assert "lon" not in (tmp_path / "out.csv").read_text()


def test_coco_keeps_a_six_pixel_box_and_its_score(tmp_path):
    write(tmp_path / "out.json", [layer_of(Scene.open(paint((1000, 300)), "opt"), BOXES[:1] + 291)])
    coco = json.loads((tmp_path / "out.json").read_text())
    assert coco["images"] == [{"id": 1, "file_name": "array", "width": 1000, "height": 300}]
    assert coco["categories"] == [{"id": 1, "name": "ship"}]
    assert [(row["bbox"], row["score"]) for row in coco["annotations"]] == [([291, 291, 6, 6], 0.9)]


def test_users_text_stays_text(tmp_path):
    scene = open_tif(tmp_path, utm(1, east=100_000, north=-50), name='=SUM(1,"2")<b>&é.tif')
    layer = layer_of(scene, label="@cmd")
    write(tmp_path / "out.csv", [layer])
    row = next(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    assert (row["image"], row["label"]) == (f"'{scene.name}", "'@cmd")
    assert float(row["lon"]) < 0
    write(tmp_path / "out.kml", [layer])
    assert ElementTree.parse(tmp_path / "out.kml").findtext(".//{*}value") == scene.name
    assert "<b>" not in found_on(scene, label="<b>")._repr_html_()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.geojson"
    path.write_text("old")
    with pytest.raises(ValueError, match="zip"):
        write(path, [Layer("a", (1, 1), None, [{"label": "ship"}], [])])
    with pytest.raises(InputError, match=r"\.gpkg"):
        write(tmp_path / "out.shp", [])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(st.floats(179, 181), st.floats(-80, 80), st.floats(0, 360), st.booleans())
def test_a_box_keeps_its_area_and_winding_across_the_antimeridian(lon, lat, turn_deg, flipped):
    box = shapely.affinity.rotate(shapely.box(lon - 0.5, lat - 0.2, lon + 0.5, lat + 0.2), turn_deg)
    corners = [[(x + 180) % 360 - 180, y] for x, y in box.exterior.coords[:4]]
    shape = shapely.geometry.shape(polygon(corners[::-1] if flipped else corners))
    assert shape.area == pytest.approx(0.4, abs=1e-6)
    assert shape.bounds[0] >= -180 and shape.bounds[2] <= 180
    assert all(part.exterior.is_ccw for part in shapely.get_parts(shape) if part.area > 1e-9)


def test_geo_interface_and_sizes(tmp_path):
    found = found_on(open_tif(tmp_path, utm(2, turn_deg=30)))
    shapes = [shapely.geometry.shape(item) for item in found.__geo_interface__["features"]]
    assert np.allclose(shapely.get_coordinates(shapely.centroid(shapes)), found.lonlat, atol=1e-7)
    assert (found.length_m[3], found.width_m[3]) == pytest.approx((200, 40), rel=1e-3)


def test_a_speck_in_a_huge_scene_is_ringed_and_shown_close_up():
    scene = Scene.open(np.broadcast_to(np.uint8(40), (1200, 12_000)), "opt")
    picture = np.asarray(preview(scene, found_on(scene, np.array([[6000, 600, 6010, 606.0]]))))
    marked = (picture == ImageColor.getrgb(colour_of("ship"))).all(axis=-1)
    assert picture.shape[1] == 1800
    ring = np.argwhere(marked[:180])
    assert ring.mean(axis=0) == pytest.approx((90, 901), abs=2) and np.ptp(ring, axis=0).min() > 10
    assert marked[180:360, :200].sum() > 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("not json", "Cannot read shapes"),
        ('{"type": "Point", "coordinates": [1, 2]}', "no polygons"),
        ('{"type": "FeatureCollection", "features": []}', "no polygons"),
        ('{"type": "Polygon", "coordinates": [[[5e5,6e6],[6e5,6e6],[6e5,7e6],[5e5,6e6]]]}', "CRS"),
    ],
)
def test_bad_area_files_are_explained(tmp_path, text, message):
    (tmp_path / "area.geojson").write_text(text)
    with pytest.raises(InputError, match=message):
        read_polygons(tmp_path / "area.geojson")


def test_an_area_with_a_bom_and_a_twist_is_read(tmp_path):
    twisted = {"type": "Polygon", "coordinates": [[[0, 0], [2, 2], [2, 0], [0, 2], [0, 0]]]}
    (tmp_path / "AREA.JSON").write_text(json.dumps(twisted), encoding="utf-8-sig")
    assert sum(shape.area for shape in read_polygons(tmp_path / "AREA.JSON")) == 2
