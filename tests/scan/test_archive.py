"""The command over folders and buckets, with a detector whose right answer is known."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from blobs import CONFIG, Blobs, paint, utm, write_tif
from PIL import Image
from typer.testing import CliRunner

from overfly.cli import app
from overfly.core.checkpoint import Checkpoint
from overfly.core.config import CheckpointConfig
from overfly.core.errors import InputError
from overfly.exports.layer import Layer
from overfly.inference.operations import Operations
from overfly.tasks.archive.sightings import survey

CARS = np.array([[20, 20, 65, 38], [100, 20, 145, 38], [20, 90, 65, 108]])


@pytest.fixture
def engine(monkeypatch):
    blobs = Blobs()
    monkeypatch.setattr(Operations, "detector", blobs)
    return blobs


@pytest.fixture
def detect(tmp_path, engine, monkeypatch):
    Checkpoint(tmp_path / "model", CheckpointConfig(detector=CONFIG)).save_config()
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        common = ["detect", "--model", "model", "--modality", "opt"]
        return CliRunner().invoke(app, [*common, *map(str, arguments)], catch_exceptions=False)

    return run


@pytest.fixture
def folder(tmp_path):
    for count, name in enumerate(["a/one.tif", "b/one.tif", "b/three.tif"], 1):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tif(path, paint((200, 160), vehicle=CARS[:count]), utm(0.1))
    return tmp_path / "in"


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def features(path):
    return json.loads(path.read_text())["features"]


def test_a_plain_search_says_what_it_looked_for(detect, folder):
    (line,) = lines(detect(folder / "b/three.tif", "--json"))
    assert line["answer"] == "Found 3 vehicles. Also searched for ships."
    assert (line["count"], len(line["detections"]), line["task"]) == (3, 3, "detect")
    assert lines(detect(folder / "b/three.tif", "--json", "--min-score", 0.95))[0]["count"] == 0


@pytest.mark.parametrize(
    ("name", "reason"),
    [("Cars", "Vehicles cannot be seen at 10 m"), ("people", "only in infrared.*finetune")],
)
def test_what_cannot_be_found_is_declined_and_never_counted(detect, tmp_path, name, reason):
    write_tif(tmp_path / "coarse.tif", paint((200, 160), ship=[[9, 9, 29, 15]]), utm(10))
    result = detect("coarse.tif", "--classes", name, "--json", "-o", "out.geojson")
    (line,) = lines(result)
    assert result.exit_code == 0 and re.search(reason, line["declined"])
    assert "I can find ships" in line["answer"] and not {"count", "detections"} & set(line)
    (both,) = lines(detect("coarse.tif", "--classes", f"{name},boats", "--json"))
    assert both["searched"] == ["ship"] and re.search(reason, both["answer"])
    assert "count" not in both and len(both["detections"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--classes", "dragon"], "Unknown class 'dragon'.*person, ship and vehicle"),
        (["--classes", "trucks"], "not told apart"),
        (["--classes", " ,"], "No class"),
        (["--bbox", "9,9,1,1"], "empty"),
        (["-o", "out.txt"], "geojson"),
        (["--preview", "out.gif"], "png"),
        (["--resume"], "-o"),
        (["--paper", "--min-score", "0.5"], "no scores"),
        (["--preview", "photo.png"], "one of the inputs"),
    ],
)
def test_bad_options_are_refused_before_any_work(detect, engine, arguments, message):
    Image.fromarray(paint((200, 160), vehicle=CARS)).save("photo.png")
    with pytest.raises(InputError, match=message):
        detect("photo.png", *arguments)
    assert engine.pixels_seen == 0


def test_a_bad_file_is_reported_and_loses_no_other(detect, folder, tmp_path):
    (folder / "a/torn.tif").write_bytes((folder / "a/one.tif").read_bytes()[:40_000])
    result = detect(folder, "--json", "-o", "out.geojson", "--preview", "previews")
    assert result.exit_code == 2 and "torn.tif" in result.stderr
    counts = {line["image"]: line["count"] for line in lines(result)}
    assert counts == {"a/one.tif": 1, "b/one.tif": 2, "three.tif": 3}
    images = [item["properties"]["image"] for item in features(tmp_path / "out.geojson")]
    assert images == [name for name, count in counts.items() for _ in range(count)]
    assert len(list((tmp_path / "previews").iterdir())) == 3


def test_resuming_repeats_only_what_is_unfinished_or_changed(detect, engine, folder, tmp_path):
    detect(folder, "-o", "whole.geojson")
    each_px = engine.pixels_seen // 3
    assert not list(tmp_path.glob(".*"))

    def images_scanned(*arguments):
        engine.pixels_seen = 0
        assert (
            len(lines(detect(folder, "-o", "out.geojson", "--resume", "--json", *arguments))) == 3
        )
        return engine.pixels_seen / each_px

    assert images_scanned() == 3
    (journal,) = tmp_path.glob(".*")
    journal.write_bytes(journal.read_bytes()[:-50])
    (tmp_path / "out.geojson").unlink()
    assert images_scanned() == 1
    assert features(tmp_path / "out.geojson") == features(tmp_path / "whole.geojson")
    assert images_scanned() == 0
    write_tif(folder / "a/one.tif", paint((200, 160), vehicle=CARS), utm(0.1))
    assert images_scanned() == 1
    assert images_scanned("--min-score", 0.95) == 3


def test_a_run_that_was_not_told_to_resume_can_still_be_resumed(
    detect, engine, folder, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("overfly.exports.vectors.write", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            detect(folder, "-o", "out.csv")
    engine.pixels_seen = 0
    assert detect(folder, "-o", "out.csv", "--resume").exit_code == 0
    assert engine.pixels_seen == 0


def photo(name, *seen):
    """Sightings as (metres east, metres north, score), at the equator on the antimeridian."""
    rows = [
        {
            "label": "person",
            "score": score,
            "lonlat": [(east_m / 111_195 + 360) % 360 - 180, north_m / 111_195],
            "uncertainty_m": 5.0,
        }
        for east_m, north_m, score in seen
    ]
    return Layer(name, (640, 512), None, rows, [])


def test_one_person_in_six_photos_is_one_point_and_companions_stay_two():
    errors_m = np.random.default_rng(0).normal(0, 1.5, (6, 2))
    photos = [photo(f"{n}.jpg", (x, y, 0.5 + n / 20)) for n, (x, y) in enumerate(errors_m)]
    pairs = [photo(f"pair{n}.jpg", (60 + n, 0, 0.45), (62 + n, 0, 0.4)) for n in range(2)]
    layers, sightings = survey([photo("empty.jpg"), *photos, *pairs])
    assert [len(sighting.images) for sighting in sightings] == [6, 2, 2]
    assert sightings[0].best_image == "5.jpg"
    lon, lat = sightings[0].lonlat
    assert np.allclose(np.array([lon % 360 - 180, lat]) * 111_195, errors_m.mean(axis=0), atol=0.01)
    assert [layer.rows[0]["image_rank"] for layer in layers[1:7]] == [6, 5, 4, 3, 2, 1]


def test_drone_photos_from_four_headings_give_one_point(detect, tmp_path):
    # From 60 m at 600 px of focal length, the car is 10 m north of the drone.
    for yaw_deg, (x, y) in {
        0: (300, 100),
        90: (200, 200),
        180: (300, 300),
        -90: (400, 200),
    }.items():
        exif = Image.Exif()
        exif.get_ifd(0x8769)[41989] = 36
        exif.get_ifd(0x8825).update({1: "N", 2: (50, 0, 0), 3: "E", 4: (8, 0, 0)})
        xmp = (
            '<rdf:Description drone-dji:RelativeAltitude="+60" '
            f'drone-dji:GimbalYawDegree="{yaw_deg}" drone-dji:GimbalPitchDegree="-90"/>'
        )
        picture = Image.fromarray(paint((600, 400), vehicle=[[x - 22, y - 9, x + 22, y + 9]]))
        picture.save(f"heading{yaw_deg}.jpg", exif=exif, xmp=xmp.encode(), subsampling=0)
    assert "in 4 photos" in detect(".", "-o", "cars.geojson").stdout
    assert [item["properties"]["sighting"] for item in features(tmp_path / "cars.geojson")] == [
        1
    ] * 4
    (point,) = features(tmp_path / "cars-sightings.geojson")
    assert point["geometry"]["coordinates"] == pytest.approx((8, 50 + 10 / 111_229), abs=2e-6)
    detect(".", "-o", "cars.geojson", "--classes", "ship")
    assert features(tmp_path / "cars-sightings.geojson") == []


@pytest.fixture
def bucket(folder, monkeypatch):
    command = [sys.executable, Path(__file__).with_name("bucket.py"), folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        monkeypatch.setenv("AWS_S3_ENDPOINT", f"127.0.0.1:{int(server.stdout.readline())}")
        for name, value in {
            "NO_SIGN_REQUEST": "YES",
            "HTTPS": "NO",
            "VIRTUAL_HOSTING": "NO",
        }.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.terminate()


def test_a_bucket_prefix_gives_what_its_folder_gives(detect, folder, bucket):
    expected = lines(detect(folder / "b", "--json"))
    assert len(expected) == 2
    assert lines(detect("s3://in/b/", "--json")) == expected
    assert lines(detect("s3://in/b/three.tif", "--json")) == expected[1:]
    with pytest.raises(InputError, match="no images under"):
        detect("s3://in/nothing")
