"""Time and peak memory on a scene the size of a Sentinel-1 product, and on a quarter of it."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mosaic import harbour, write_mosaic
from benchmarks.timing import OVERFLY, Row, output_of

# Run from a small process, since Linux counts a parent's memory in its child's peak.
_PEAK_KIB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(peers_python: Path, size_px: tuple[int, int] = (25_000, 17_000)) -> list[Row]:
    """There is no peer: a ratio of 1 means time in proportion to area."""
    width, height = size_px
    with tempfile.TemporaryDirectory() as name:
        tile, path = harbour(Path(name), colour=False), Path(name, "scene.tif")
        quarter_s, quarter_mib = _scan(write_mosaic(path, tile, (width // 2, height // 2), 10))
        whole_s, whole_mib = _scan(write_mosaic(path, tile, size_px, 10))
    work = f"Scan {width:,} x {height:,} px of striped 16-bit SAR"
    note = f"Peak memory {whole_mib:.0f} MiB, of 2,048 allowed; {quarter_mib:.0f} on the quarter."
    return [Row(work, "ourselves on a quarter of it, times 4", whole_s, 4 * quarter_s, 0.9, note)]


def _scan(scene: Path) -> tuple[float, float]:
    """Seconds and peak MiB."""
    command = [OVERFLY, "detect", scene, "--modality", "sar", "-o", scene.with_suffix(".geojson")]
    start_s = time.perf_counter()
    printed = output_of([sys.executable, "-c", _PEAK_KIB, *command])
    return time.perf_counter() - start_s, int(printed.split()[-1]) / 1024
