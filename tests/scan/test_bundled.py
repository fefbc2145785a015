"""The scan with the bundled weights, on simulated and real images."""

import json

import numpy as np
import pytest
from blobs import utm, write_tif
from PIL import Image

from overfly.core import boxes
from overfly.core.checkpoint import Checkpoint
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour
from overfly.inference.operations import Operations
from overfly.inference.windows import CORE_PX
from overfly.tasks.detect import detect


@pytest.fixture(scope="module")
def operations():
    return Operations(Checkpoint.open())


def agreement(a_px, b_px, least_iou=0.5):
    """F1 of one set of boxes against another."""
    overlaps = boxes.iou(a_px[:, None], b_px) >= least_iou
    return (overlaps.any(axis=0).sum() + overlaps.any(axis=1).sum()) / (len(a_px) + len(b_px))


def test_raising_the_threshold_removes_boxes_and_moves_none(operations, tmp_path):
    write_harbour(tmp_path / "harbour.tif")
    scene = Scene.open(tmp_path / "harbour.tif", "sar")
    low, high = (operations.find(scene, min_score=score) for score in (0.01, 0.6))
    assert 0 < len(high) < len(low)
    assert high.to_json() == low[low.scores >= 0.6].to_json()


@pytest.mark.parametrize("modality", ["opt", "sar", "ir"])
def test_nothing_is_found_in_noise_or_in_a_blank_tile(operations, modality):
    noise = np.random.default_rng(0).rayleigh(40, (512, 512)).clip(0, 255).astype(np.uint8)
    for pixels in (noise, np.full_like(noise, 90)):
        answer = detect(operations, Scene.open(pixels, modality))
        assert answer.count == 0 and answer.answer.startswith("Found no ")


def test_shifting_the_grid_by_half_a_window_keeps_the_count(operations, data):
    chips = sorted((data / "ssdd" / "images").iterdir())[:100]
    tiles = np.array([Image.open(chip).convert("L").resize((320, 256)) for chip in chips])
    mosaic = tiles.reshape(10, 10, 256, 320).transpose(0, 2, 1, 3).reshape(2560, 3200)
    shift = CORE_PX // 2
    here = operations.find(Scene.open(mosaic, "sar"))
    there = operations.find(Scene.open(np.pad(mosaic, ((shift, 0), (shift, 0))), "sar"))
    assert len(here) > 100
    assert len(there) == pytest.approx(len(here), rel=0.02)
    assert agreement(here.xyxy_px, there.xyxy_px - shift) > 0.97


def test_2_cm_and_30_cm_find_the_same_cars(operations, data, tmp_path):
    coco = json.loads((data / "aerial-cars" / "val.json").read_text())
    image = coco["images"][0]
    sides_px = [
        max(row["bbox"][2:]) for row in coco["annotations"] if row["image_id"] == image["id"]
    ]
    own_m = 4.5 / np.median(sides_px)
    photo = Image.open(data / "aerial-cars" / image["file_name"]).convert("RGB")
    found_m = []
    for resolution_m in (0.02, 0.3):
        size_px = [round(side * own_m / resolution_m) for side in photo.size]
        pixels = np.asarray(photo.resize(size_px, Image.Resampling.BICUBIC))
        scene = Scene.open(write_tif(tmp_path / "ortho.tif", pixels, utm(resolution_m)), "opt")
        found_m.append(operations.find(scene, ["vehicle"]).xyxy_px * resolution_m)
    assert len(found_m[0]) > len(sides_px) / 2
    assert agreement(*found_m) > 0.85


def test_the_moored_ship_is_found_with_no_flags(operations, data):
    found = detect(operations, Scene.open(data / "rasters" / "pan_uint16_ship.tif")).detections
    ships = found.counted[found.counted.labels == "ship"]
    assert (boxes.iou(ships.xyxy_px, np.array([193, 372, 480, 520])) > 0.5).any()


def test_people_in_an_optical_drone_photo_are_declined(operations, data):
    answer = detect(operations, Scene.open(data / "rasters" / "dji_rgb_nadir.JPG"), ["person"])
    assert "infrared" in answer.declined
    assert answer.count is None and answer.detections is None
