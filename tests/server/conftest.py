import socket
import threading

import numpy as np
import pytest
import rasterio
from blobs import utm, write_tif
from serving import serving

from overfly import Agent
from overfly.imagery.simulate import write_harbour


@pytest.fixture(scope="package")
def agent():
    return Agent()


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="package")
def server(agent, folder):
    with serving(agent, folder=folder) as running:
        yield running


@pytest.fixture(scope="package")
def harbour(folder):
    write_harbour(folder / "harbour.tif")
    return folder / "harbour.tif"


@pytest.fixture(scope="package")
def chips(harbour, tmp_path_factory):
    """Two small SAR scenes that hold different ships."""
    own = tmp_path_factory.mktemp("chips")
    with rasterio.open(harbour) as file:
        pixels = file.read(1)
    parts = {"north.tif": pixels[:384, 300:1068], "west.tif": pixels[300:750, 100:612]}
    grid = utm(10, east=400_000)
    return [write_tif(own / name, part, grid) for name, part in parts.items()]


@pytest.fixture(scope="package")
def found(agent, chips):
    """What the Python interface finds in each, which the server must repeat."""
    rows = [agent.detect(chip, modality="sar").detections.to_json() for chip in chips]
    assert 2 < len(rows[1]) != len(rows[0]) > 2
    return rows


@pytest.fixture(scope="package")
def wide(harbour, folder):
    """A scene of over thirty windows."""
    with rasterio.open(harbour) as file:
        pixels = np.tile(file.read(1)[:256], 30)
    return write_tif(folder / "wide_VV.tif", pixels, utm(10))


class Gate:
    """The real detector, which looks at a window only when it is let through."""

    def __init__(self, detector):
        self.detector, self.windows = detector, 0
        self.permits = threading.Semaphore(0)

    def peaks(self, *arguments):
        assert self.permits.acquire(timeout=60)
        self.windows += 1
        return self.detector.peaks(*arguments)

    def open(self):
        self.permits.release(10_000)


@pytest.fixture
def gate(agent, monkeypatch):
    monkeypatch.setenv("OVERFLY_THREADS", "1")
    gate = Gate(agent.operations.detector)
    monkeypatch.setattr(agent.operations, "_detector", gate)
    yield gate
    gate.open()


@pytest.fixture
def bait():
    """The URL of a port of our own, to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/scene.tif"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
