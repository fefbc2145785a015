import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from workshop.ponds import outlines, write_layer, write_ortho

from overfly import Agent
from overfly.core import boxes
from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import InputError
from overfly.core.progress import silent
from overfly.datasets.pixels import read_pixels
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour
from overfly.imagery.vectors import read_shapes
from overfly.training.finetune import run
from overfly.training.finetune.job import Job, Options
from overfly.training.finetune.labels import read_labels

OVERFLY = [sys.executable, "-m", "overfly"]
TUTORIAL = Path(__file__).parents[2] / "docs" / "finetune.md"
LABELLED_PX = 770


@pytest.fixture
def ponds(tmp_path):
    """Every pond on ortho.tif, of which ponds.gpkg has those in the west."""
    every = write_ortho(tmp_path / "ortho.tif")
    own = every[every[:, 2] < LABELLED_PX]
    write_layer(tmp_path / "ponds.gpkg", outlines(own), **{"class": ["Pond"] * len(own)})
    return every


def planned(labels, folder, **options):
    """The records that training would be given."""
    options, start = (
        Options(labels, folder / "out", **{"modality": "opt"} | options),
        Checkpoint.open(),
    )
    job = Job(options, start, Checkpoint(folder / "out", start.config))
    return run.plan(read_labels(options, start.config, silent), job, folder / "blocks")[1]


def test_the_tutorial_finds_the_ponds_that_were_never_labelled(tmp_path, ponds):
    blocks = re.findall(r"```sh\n\s*overfly (.*)\n", TUTORIAL.read_text())
    train, detect, ask, again = map(shlex.split, blocks)
    said = [
        subprocess.run(OVERFLY + command, cwd=tmp_path, capture_output=True, text=True, check=True)
        for command in ([*train, "--steps", "60"], detect, ask)
    ]
    assert re.search(r"AP50 pond \| - +\| (100|9\d)", said[0].stdout)
    place = Scene.open(tmp_path / "ortho.tif").place
    found = [
        shapely.transform(s.geometry, place.to_px) for s in read_shapes(tmp_path / "found.gpkg")
    ]
    overlaps = boxes.iou(ponds[:, None], shapely.bounds(found))
    assert (overlaps.max(axis=1) > 0.5).mean() > 0.85 < (overlaps.max(axis=0) > 0.5).mean()
    assert f"{len(found)} ponds" in said[2].stdout

    write_layer(tmp_path / "checked.gpkg", outlines([[0, 0, LABELLED_PX, 660]]))
    with subprocess.Popen(
        OVERFLY + again, cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as going:
        next(line for line in going.stderr if line.startswith("Training"))
        going.send_signal(signal.SIGINT)
        assert "Stopped early" in going.stderr.read()
    assert going.returncode == 0
    tuned, bundled = Agent(tmp_path / "pond-model"), Agent()
    assert tuned.detect(tmp_path / "ortho.tif", "ponds").count > 0.85 * len(ponds)
    write_harbour(tmp_path / "harbour.tif", 0)
    for image, label in (("harbour.tif", "ship"), ("ortho.tif", "storage tank")):
        old, new = (a.detect(tmp_path / image, label, 0.01).detections for a in (bundled, tuned))
        assert len(old) and old.to_json() == new.to_json()


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:32631"), ("a.gpkg", "EPSG:25832")]
)
def test_polygons_in_any_crs_land_on_their_pixels(tmp_path, ponds, name, crs):
    write_layer(tmp_path / name, outlines(ponds), crs, Label=["Fish_Ponds"] * len(ponds))
    options = Options(tmp_path / name, tmp_path / "out", modality="opt")
    (record,) = read_labels(options, Checkpoint.open().config, silent).records
    assert np.allclose(record.xyxy_px, ponds, atol=0.1)
    assert set(record.labels) == {"fish pond"}


def water_px(record):
    return (read_pixels(record.image, "opt")[..., 2] > 200).sum()


def test_only_labelled_ground_is_learnt_and_blocks_do_not_overlap(tmp_path, ponds):
    records = planned(tmp_path, tmp_path)
    whole = Scene.open(tmp_path / "ortho.tif").read()[0]
    assert sum(map(water_px, records)) == (whole[:, :LABELLED_PX, 2] > 200).sum()
    held_out = sum(len(r.labels) for r in records if r.split == "val")
    assert 0.1 < held_out / sum(len(r.labels) for r in records) < 0.3
    for record in records:
        pixels = read_pixels(record.image, "opt")
        for x1, y1, x2, y2 in np.rint([*record.xyxy_px, *record.ignore_xyxy_px]).astype(int):
            pixels[max(y1 - 1, 0) : y2 + 2, max(x1 - 1, 0) : x2 + 2] = 0
        assert not (pixels[..., 2] > 200).any()
    (shown,) = read_shapes(tmp_path / "out/area.geojson")
    area_px = shapely.transform(shown.geometry, Scene.open(tmp_path / "ortho.tif").place.to_px)
    inside = shapely.intersects(area_px, outlines(ponds))
    assert (inside == (ponds[:, 2] < LABELLED_PX)).all()


def test_an_area_leaves_out_the_labels_beyond_it(tmp_path, ponds):
    area = write_layer(tmp_path / "area.geojson", outlines([[0, 0, 440, 660]]), "EPSG:4326")
    records = planned(tmp_path / "ponds.gpkg", tmp_path, area=area)
    whole = Scene.open(tmp_path / "ortho.tif").read()[0]
    assert sum(map(water_px, records)) == (whole[:, :440, 2] > 200).sum()


def test_large_objects_are_learnt_on_a_reduced_image(tmp_path, ponds):
    large = [[20, 20, 320, 300], [900, 350, 1200, 640]]
    write_layer(tmp_path / "sheds.gpkg", outlines(large))
    records = planned(tmp_path / "sheds.gpkg", tmp_path)
    assert [record.labels for record in records if record.labels] == [["shed"]] * 2
    assert all(record.resolution_m == pytest.approx(0.6, rel=0.01) for record in records)


def test_faults_in_a_layer_are_named_before_anything_is_written(tmp_path, ponds):
    def refused(labels, message, **options):
        with pytest.raises(InputError, match=message):
            run.finetune(Options(labels, tmp_path / "out", modality="opt", **options))
        assert not list((tmp_path / "out").glob("*"))

    two = outlines(ponds[:2])
    refused(write_layer(tmp_path / "a.gpkg", two, type=["pond", None]), "feature 2: its `type` is")
    refused(write_layer(tmp_path / "b.gpkg", shapely.centroid(two)), "feature 1 is a Point")
    refused(write_layer(tmp_path / "c.gpkg", outlines(ponds + 9000)), "with --image")
    refused(write_layer(tmp_path / "d.gpkg", two[:1]), "too few labels")
    refused(tmp_path / "ponds.gpkg", "has no field 'sort'. It has: class", field="sort")
    refused(tmp_path / "ponds.gpkg", "--rename names 'lake'", rename={"lake": "pond"})
    write_ortho(tmp_path / "last year.tif")
    refused(tmp_path / "ponds.gpkg", "Several images")
    with pytest.raises(InputError, match="is in use"):
        run.finetune(Options(tmp_path / "ponds.gpkg", tmp_path))


def photos(folder, names, classes, size_px=(64, 48)):
    for shade, name in enumerate(names):
        Image.new("RGB", (64, 48), (shade, 50, 50)).save(folder / name)
    images = [
        {"id": index, "file_name": name, "width": size_px[0], "height": size_px[1]}
        for index, name in enumerate(names)
    ]
    marks = [
        {"image_id": image["id"], "category_id": index, "bbox": [5, 5, 20, 20]}
        for image in images
        for index in range(len(classes))
    ]
    categories = [{"id": index, "name": name} for index, name in enumerate(classes)]
    labels = folder / "labels.json"
    labels.write_text(
        json.dumps({"images": images, "annotations": marks, "categories": categories})
    )
    return labels


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (["Boats", "STORAGETANK", "People"], ["ship", "storage tank", "person"]),
        (["Car", "Trucks"], ["car", "truck"]),
        (
            ["Boar", "buses", "Lorries", "grass", "cactus"],
            ["boar", "bus", "lorry", "grass", "cactus"],
        ),
    ],
)
def test_names_meet_the_known_ones_only_where_that_is_safe(tmp_path, theirs, ours):
    assert planned(photos(tmp_path, ["a.png", "b.png"], theirs), tmp_path)[0].labels == ours


@pytest.mark.parametrize("seed", range(4))
def test_copies_of_one_picture_stay_on_one_side(tmp_path, seed):
    names = [f"{picture}_jpg.rf.{copy}.png" for picture in range(10) for copy in range(3)]
    records = planned(photos(tmp_path, names, ["pond"]), tmp_path, seed=seed)
    train, val = ({r.image.name[0] for r in records if r.split == s} for s in ("train", "val"))
    assert (len(train), len(val), train & val) == (8, 2, set())


def test_labels_made_at_another_size_are_refused(tmp_path):
    with pytest.raises(
        InputError, match="is 64 x 48 px when upright, but its labels are for 48 x 64"
    ):
        planned(photos(tmp_path, ["a.png", "b.png"], ["pond"], (48, 64)), tmp_path)


@pytest.mark.parametrize("name", ["voc", "yolo", "coco-hit-uav", "coco-roboflow", "vhr10"])
def test_even_three_real_images_give_something_to_learn_and_to_score(tmp_path, data, name):
    records = planned(data / "formats" / name, tmp_path)
    assert {record.split for record in records if record.labels} == {"train", "val"}
