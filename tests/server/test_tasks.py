"""The typed endpoints: one upload at a time, and images that stay open."""

import io
import json
import zipfile

import numpy as np
import pytest
import rasterio
from blobs import utm, write_tif
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import CRS

from overfly import Scene
from overfly.server import tiles


def typed(numbers):
    return ",".join(map(str, numbers))


def answer_of(response):
    assert response.status_code == 200, response.text
    return response.json()


def test_each_task_answers_as_python_does(server, agent, chips, found):
    one, other = (row["xyxy_px"] for row in found[0][:2])
    start_px = [one[0] - 30, one[1]]
    start, end = [0, 0, 50, 0, 0, 0], [100, 0, 70, 0, 0, 90]
    tasks = {
        "detect": {"classes": ["boats"], "min_score": 0.3},
        "caption": {},
        "classify": {"labels": ["Sea", "Desert"]},
        "ask": {"question": "How many ships are there?"},
        "relate": {"subject": one, "object": other},
        "decompose": {"region": [0, 0, 400, 384]},
        "plan": {"instruction": "Fly to the nearest ship", "start_px": start_px},
        "decide": {"start": start, "end": end},
    }
    before = server.stored()
    for task, arguments in tasks.items():
        fields = {k: typed(v) if isinstance(v, list) else v for k, v in arguments.items()}
        answer = answer_of(server.task(task, chips[0], modality="sar", **fields))
        expected = getattr(agent, task)(chips[0], modality="sar", **arguments)
        assert answer == json.loads(json.dumps(expected.to_json()))
        assert "declined" not in answer
    assert server.stored() <= before


def test_a_flight_takes_landmarks_zones_and_a_surface(server, chips, found, tmp_path):
    lon, lat = found[0][0]["lonlat"]
    mast = {"type": "Point", "coordinates": [lon, lat + 0.002]}
    dsm = write_tif(tmp_path / "dsm.tif", np.zeros((600, 900), "f4"), utm(10, 399_500, 6_001_000))
    fields = {"instruction": "Fly to the buoy", "start": f"{lat + 0.004},{lon}", "modality": "sar"}
    fields |= {"landmarks": json.dumps({"buoy": [lat, lon]}), "avoid": json.dumps(mast)}
    files = {"image": chips[0].read_bytes(), "dsm": dsm.read_bytes()}
    answer = answer_of(server.http.post("/v1/plan", data=fields, files=files))
    assert answer["plan"]["obstacles_checked"]
    assert "zones to avoid" in answer["answer"]
    assert answer["waypoints"][-1]["lonlat"] == pytest.approx([lon, lat], abs=1e-5)


@pytest.mark.parametrize(
    ("task", "fields", "cause"),
    [
        ("detect", {"classes": "unicorn"}, "Unknown class"),
        ("detect", {"min_score": "nan"}, "from 0 to 1"),
        ("detect", {"minscore": "0.5"}, "minscore"),
        ("detect", {"modality": "radar"}, "modality"),
        ("relate", {"subject": "1,2,3", "object": "1,2,3,4"}, "subject"),
        ("decompose", {"region": "9000,9000,9100,9100"}, "outside"),
        ("plan", {"instruction": "go", "avoid": "zones.geojson"}, "GeoJSON text"),
        ("plan", {"instruction": "go", "landmarks": "places.geojson"}, "landmarks"),
        ("plan", {"instruction": "go", "dsm": "heights.tif"}, "dsm"),
    ],
)
def test_bad_arguments_are_a_400(server, chips, task, fields, cause):
    response = server.task(task, chips[0], **{"modality": "sar"} | fields)
    assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True)


def test_a_world_file_places_its_picture(server, tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "Field 1.PNG")
    (tmp_path / "field 1.pgw").write_text("2\n0\n0\n-2\n500001\n5999999\n")
    (tmp_path / "Field 1.prj").write_text(CRS(32631).to_wkt())
    info = answer_of(server.task("images", *tmp_path.iterdir()))
    assert (info["image"], info["resolution_m"]) == ("Field 1.PNG", pytest.approx(2, abs=0.01))
    alone = server.task("images", tmp_path / "Field 1.prj")
    assert "Send it with that image" in alone.json()["error"]["message"]


def test_a_zipped_sentinel_product_opens(server, chips, tmp_path):
    with zipfile.ZipFile(tmp_path / "product.zip", "w") as archive:
        archive.write(chips[0], "S1A_IW_GRDH.SAFE/measurement/s1a-iw-grd-vv-001.tiff")
    assert answer_of(server.task("images", tmp_path / "product.zip"))["modality"] == "sar"


def test_corrected_boxes_are_what_answers_count(server, harbour):
    image = server.open(harbour)
    *reports, last = server.events(f"{image}/boxes")
    assert reports[-1]["progress"]["done"] == reports[-1]["progress"]["total"]
    drawn = {"label": "Buoy", "xyxy_px": [10, 10, 20, 14]}
    boxes = [*last["result"]["boxes"][:3], drawn]
    placed = answer_of(server.http.put(f"{image}/boxes", json={"boxes": boxes}))["boxes"]
    assert placed[3]["length_m"] == pytest.approx(100, rel=0.01)
    answer = server.events(f"{image}/detect")[-1]["result"]["answer"]
    assert answer["answer"].startswith("Found 3 ships and 1 buoy")
    (failure,) = server.events(f"{image}/decompose", region=[5, 5, 1, 1])
    assert "is empty" in failure["error"]["message"]


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        ("geojson", b"{"),
        ("gpkg", b"SQLite"),
        ("kml", b"<?xml"),
        ("csv", b"image"),
        ("png", b"\x89"),
    ],
)
def test_every_export_downloads(server, chips, found, kind, start):
    image = server.open(chips[0])
    response = server.http.post(f"{image}/objects.{kind}", json={"boxes": found[0]})
    assert response.content.removeprefix(b"\xef\xbb\xbf").startswith(start)
    assert response.headers["content-disposition"].endswith(f"north-objects.{kind}")
    server.http.delete(image)


def test_the_pointer_has_the_place_that_the_file_gives(server, harbour):
    place = answer_of(server.http.get(f"{server.open(harbour)}/place?x_px=100&y_px=900"))
    with rasterio.open(harbour) as file:
        x, y = file.transform @ (100, 900)
        (lon,), (lat,) = rasterio.warp.transform(file.crs, "EPSG:4326", [x], [y])
    assert place == {"lonlat": pytest.approx([lon, lat]), "resolution_m": pytest.approx(10, 0.01)}


@given(st.integers(1, 1500), st.integers(1, 700), st.data())
def test_a_tile_shows_the_scene_where_it_lies_and_nothing_beyond(width, height, data):
    scene = Scene.open(np.full((height, width), 200, np.uint8), "sar")
    level = data.draw(st.integers(0, tiles.top_level(scene)))
    side = tiles.TILE_PX << level
    column, row = (data.draw(st.integers(0, (length - 1) // side)) for length in scene.size_px)
    picture = Image.open(io.BytesIO(tiles.tile(scene, level, column, row).body)).convert("LA")
    expected = np.minimum([width - column * side, height - row * side], side) / 2**level
    shown = picture.getbbox() or (0, 0, *np.where(expected > 1, expected, 0))
    assert shown == pytest.approx((0, 0, *expected), abs=1)
    assert max(scene.size_px) <= tiles.TILE_PX << tiles.top_level(scene)


@pytest.mark.parametrize("tile", ["9999999/0/0", "-1/0/0", "0/2/0", "0/0/-1"])
def test_a_tile_beyond_the_image_is_a_404(server, chips, tile):
    image = server.open(chips[0])
    assert server.http.get(f"{image}/tiles/{tile}").status_code == 404
    server.http.delete(image)


def test_the_schema_has_every_task(server):
    paths = answer_of(server.http.get("/openapi.json"))["paths"]
    for task in ("detect", "caption", "classify", "ask", "relate", "decompose", "plan", "decide"):
        assert "multipart/form-data" in paths[f"/v1/{task}"]["post"]["requestBody"]["content"]
