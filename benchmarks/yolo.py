"""The detection peers' model and settings."""

import os
from pathlib import Path

from benchmarks.timing import output_of
from overfly.core.parallel import cores

PEERS = Path(__file__).parent / "peers"
NOTE = "YOLO11n is built from its config, untrained, so it has no boxes to merge or draw."


def prepare(peers_python: Path) -> Path:
    """The folder of `yolo11n.pt` and `yolo11n.onnx`, which are made once."""
    folder = peers_python.parent.parent / "yolo"
    folder.mkdir(exist_ok=True)
    # No update checks, usage reports or installs while the clock runs.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder))
    if not (folder / "yolo11n.onnx").exists():
        output_of([peers_python, PEERS / "yolo_export.py", folder / "yolo11n.pt"])
    return folder


def sahi_s(peers_python: Path, model: Path, scene: Path) -> float:
    """Seconds from a scene's file to its GeoJSON, with imports and the model's loading left out."""
    command = [peers_python, PEERS / "sahi_scan.py", model, scene, str(cores())]
    return float(output_of(command).split()[-1])
