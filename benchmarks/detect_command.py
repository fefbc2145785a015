"""`overfly detect` on one chip, as a whole process, against `yolo predict`."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import yolo
from benchmarks.mosaic import harbour
from benchmarks.timing import OVERFLY, Row, command_s


def run(peers_python: Path) -> list[Row]:
    """Both print what they find in a 640 px JPEG, and write no file."""
    model = yolo.prepare(peers_python) / "yolo11n.pt"
    with tempfile.TemporaryDirectory() as name:
        chip = Path(name, "chip.jpg")
        Image.fromarray(np.dstack(harbour(Path(name), colour=True))[:640, :640]).save(chip)
        ours_s = command_s([OVERFLY, "detect", chip, "--modality", "opt"])
        options = [
            f"model={model}",
            f"source={chip}",
            f"project={name}",
            "save=False",
            "device=cpu",
        ]
        peer_s = command_s([peers_python.with_name("yolo"), "predict", *options])
    work = "`overfly detect` on one chip, whole process"
    return [Row(work, "`yolo predict`", ours_s, peer_s, 3, yolo.NOTE)]
