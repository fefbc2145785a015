import json

import numpy as np
import pytest

from overfly import Agent
from overfly.core.detections import Detections
from overfly.demo import QUESTIONS, compare, run_demo
from overfly.imagery.coast import far_inland
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "harbour.tif"
    ships = write_harbour(path, seed=1)
    return Scene.open(path), ships


def test_ships_are_bright_afloat_and_where_they_are_said_to_be(harbour):
    scene, ships = harbour
    lonlat = np.array([ship.lonlat for ship in ships])
    pixels, _ = scene.read()
    assert (scene.modality, scene.header.dtype) == ("sar", np.uint16)
    assert not far_inland(lonlat).any()
    for x, y in scene.place.to_px(lonlat).astype(int):
        assert pixels[y - 1 : y + 2, x - 1 : x + 2].mean() > 3 * np.median(
            pixels[y - 30 : y + 30, x - 30 : x + 30]
        )


def test_misses_doubles_and_strays_are_counted(harbour):
    scene, ships = harbour
    boxes = np.array([ship.xyxy_px for ship in [ships[0], *ships[:10]]])
    boxes[-1] += 8
    found = Detections(boxes, np.array(["ship"] * 11), np.ones(11), scene.place)
    comparison = compare(found, ships)
    assert (len(comparison.errors_m), comparison.false) == (9, 2)
    assert "Found 0 of" in str(compare(found[:0], ships))


def test_the_model_finds_the_planted_ships(harbour):
    scene, ships = harbour
    comparison = compare(Agent().detect(scene).detections, ships)
    assert len(comparison.errors_m) >= 0.9 * len(ships)
    assert comparison.false <= 1


def test_the_demo_answers_agree_with_its_files(tmp_path):
    opening, _, *answers, _ = run_demo(Agent(), tmp_path)
    features = json.loads((tmp_path / "harbour.geojson").read_text())["features"]
    assert "simulated" in opening
    assert len(answers) == len(QUESTIONS)
    assert f"{len(features)} ships" in answers[0]
    assert Scene.open(tmp_path / "harbour.png").width_px > 500
