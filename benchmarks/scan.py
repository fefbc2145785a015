"""A 100-megapixel scene, from its file to GeoJSON, against SAHI with YOLO11n."""

import tempfile
from pathlib import Path

from benchmarks import yolo
from benchmarks.mosaic import harbour, write_mosaic
from benchmarks.timing import OVERFLY, Row, command_s


def run(peers_python: Path, side_px: int = 10_000) -> list[Row]:
    """Half-metre colour: every optical class at two scales, but few cars to look closely at."""
    models = yolo.prepare(peers_python)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}
        tile = harbour(folder, colour=True)
        scene = write_mosaic(folder / "scene.tif", tile, (side_px, side_px), 0.5, **layout)
        command = [OVERFLY, "detect", scene, "--modality", "opt", "-o", folder / "out.geojson"]
        ours_s = command_s(command, repeats=2)
        peers_s = {
            runtime: yolo.sahi_s(peers_python, models / f"yolo11n.{suffix}", scene)
            for runtime, suffix in {"ONNX": "onnx", "PyTorch": "pt"}.items()
        }
    megapixels = side_px**2 / 1e6
    return [
        Row(
            f"Scan {megapixels:g} Mpx, file to GeoJSON",
            f"SAHI with YOLO11n, {runtime}",
            ours_s,
            peer_s,
            2,
            f"{megapixels / ours_s:.1f} against {megapixels / peer_s:.1f} Mpx/s. "
            f"Our start-up is counted and the peer's is not. {yolo.NOTE}",
        )
        for runtime, peer_s in peers_s.items()
    ]
