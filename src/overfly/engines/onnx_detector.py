"""The detector on ONNX Runtime."""

import threading
from pathlib import Path

import numpy as np
import onnxruntime

from overfly.core.arrays import Floats, Pixels
from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import SetupError
from overfly.core.modality import Modality
from overfly.core.parallel import free_cores
from overfly.engines.dense import ALIGN_PX, Peaks, find_peaks


class OnnxDetector:
    """Loads each graph when first needed. Several threads may scan at once."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.config.detector is None:
            raise SetupError(f"The checkpoint {checkpoint.folder} has no detector. Add --paper.")
        self._checkpoint, self._config = checkpoint, checkpoint.config.detector
        self._sessions: dict[tuple[str, int], onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()

    def peaks(self, pixels: Pixels, modality: Modality, min_scores: Floats) -> Peaks:
        """Scan (height, width, 3) pixels. `min_scores` has one per class; over 1 masks it."""
        below, right = (-side % ALIGN_PX for side in pixels.shape[:2])
        if below or right:
            pixels = np.pad(pixels, ((0, below), (0, right), (0, 0)))
        wanted: dict[str, dict[int, float]] = {}
        for label, support in self._config.supported(modality).items():
            class_id = self._config.classes.index(label)
            if min_scores[class_id] <= 1:
                wanted.setdefault(support.network, {})[class_id] = float(min_scores[class_id])
        found = [Peaks(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, int))]
        for network, thresholds in wanted.items():
            session = self._session(f"{network}-{modality}.onnx", free_cores())
            (maps,) = session.run(None, {"pixels": np.ascontiguousarray(pixels[None])})
            found += [find_peaks(maps[0], *threshold) for threshold in thresholds.items()]
        return Peaks(*map(np.concatenate, zip(*found, strict=True)))

    def _session(self, name: str, threads: int) -> onnxruntime.InferenceSession:
        with self._lock:
            if (name, threads) not in self._sessions:
                self._sessions[name, threads] = _open(self._checkpoint.part(name), threads)
            return self._sessions[name, threads]


def _open(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle workers would spin on the cores that read the next window.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise SetupError(f"{path} is damaged. Copy the checkpoint again.") from error
