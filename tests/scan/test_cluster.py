"""A real local Ray cluster of two workers, with the bundled weights."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
import rasterio
from blobs import utm, write_tif

from overfly.core.errors import InputError
from overfly.imagery.simulate import write_harbour
from overfly.inference.windows import CORE_PX
from overfly.tasks.archive.cluster import WINDOWS_PER_PART, report_on_ray
from overfly.tasks.archive.search import Search

pytest.importorskip("ray")
# Ray carries its own copy.
psutil = pytest.importorskip("psutil")


def workers_of(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * ("MapWorker" in " ".join(child.cmdline()))
    return found


def test_ray_gives_the_features_of_one_process_when_a_worker_is_killed(tmp_path):
    folder = tmp_path / "in"
    write_harbour(tmp_path / "harbour.tif")
    with rasterio.open(tmp_path / "harbour.tif") as file:
        pixels = file.read(1)
    folder.mkdir()
    for index in range(8):
        write_tif(folder / f"{index:02}.tif", np.roll(pixels, 40 * index, axis=0)[:700], utm(10))
    long = np.tile(pixels[:160], 40)[:, : CORE_PX * (WINDOWS_PER_PART + 3)]
    write_tif(folder / "long.tif", long, utm(10))
    (folder / "torn.tif").write_bytes(b"II*\0")
    command = [sys.executable, "-m", "overfly", "detect", folder, "--modality", "sar", "--json"]
    alone = subprocess.run([*command, "-o", tmp_path / "alone.geojson"], capture_output=True)

    with subprocess.Popen(
        [*command, "-o", tmp_path / "ray.geojson", "--ray", "local"],
        stdout=subprocess.PIPE,
        env=os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'},
    ) as process:
        lines = [process.stdout.readline()]
        while len(workers := workers_of(process)) < 2 and process.poll() is None:
            time.sleep(0.05)
        workers[0].kill()
        lines += process.stdout.readlines()

    assert len(workers) == 2
    assert process.returncode == alone.returncode == 2
    assert sorted(lines) == sorted(alone.stdout.splitlines(keepends=True))
    written = (tmp_path / "ray.geojson").read_text()
    assert written == (tmp_path / "alone.geojson").read_text()
    images = {item["properties"]["image"] for item in json.loads(written)["features"]}
    assert len(images) == 9


def test_an_address_with_no_cluster_is_refused_at_once():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"Cannot join.*refused"):
            next(report_on_ray(f"127.0.0.1:{unheard.getsockname()[1]}", Search(), []))
