"""The stage that trains one detector network."""

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import cv2
import torch
from huggingface_hub import hf_hub_download
from pydantic import Field, PositiveFloat

from overfly.core.checkpoint import Checkpoint
from overfly.core.config import DetectorConfig
from overfly.core.errors import InputError, SetupError
from overfly.datasets.pixels import read_pixels
from overfly.datasets.record import Record
from overfly.model.detector import Detector
from overfly.training.crops import Crops, Picture
from overfly.training.detector_loss import DetectorLoss
from overfly.training.loop import Run, optimise
from overfly.training.schedule import Schedule

log = logging.getLogger(__name__)


class DetectorStage(Schedule):
    """Goes on from the checkpoint's network, or starts from ImageNet weights if it has none."""

    kind: Literal["detector"] = "detector"
    network: str = "detector"
    # A hub id or a safetensors file.
    resnet: str = "timm/resnet18.a1_in1k"
    # How often each source is drawn from. With none given, all alike.
    weights: dict[str, PositiveFloat] = {}
    crop_px: int = Field(384, ge=64, multiple_of=32)
    max_zoom: float = Field(2.2, ge=1)
    # The share of crops that are hardly augmented.
    plain: float = Field(0.4, ge=0, le=1)

    def takes(self, record: Record) -> bool:
        """Whether the record is from one of the stage's sources, and says anything of objects."""
        drawn = record.source in self.weights or not self.weights
        return drawn and bool(record.complete or record.labels)


def train_detector(
    stage: DetectorStage, records: Iterable[Record], checkpoint: Checkpoint, run: Run
) -> None:
    """Train on the `train` records and save the network, also when interrupted.

    New classes join the checkpoint's list. None is supported until `calibrate` has run.
    """
    used = [r for r in records if r.split == "train" and stage.takes(r)]
    if not any(record.labels for record in used):
        raise InputError("No training image has a box. Add a source with boxes, or drop the stage.")
    config = checkpoint.config.detector = checkpoint.config.detector or DetectorConfig(classes=[])
    config.classes += sorted({label for r in used for label in r.labels} - set(config.classes))
    torch.manual_seed(run.seed)
    detector = _start(stage, checkpoint, len(config.classes))
    sources = [
        (pictures, stage.weights.get(name, 1))
        for name, pictures in _decode(used, config.classes, run).items()
    ]
    rows = run.share(stage.batch)
    crops = Crops(sources, stage.crop_px, stage.batch, rows, run.seed, stage.max_zoom, stage.plain)
    # OpenCV's own threads would only compete with the workers and with torch.
    cv2.setNumThreads(0)
    torch.backends.cudnn.benchmark = True
    module = DetectorLoss(detector).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    try:
        optimise(module.train(), crops, stage.over(len(used)), run)
    finally:
        if run.accelerator.is_main_process:
            detector.save(checkpoint.folder / f"{stage.network}.safetensors")
            checkpoint.save_config()


def _start(stage: DetectorStage, checkpoint: Checkpoint, classes: int) -> Detector:
    for network in (stage.network, "detector"):
        if (path := checkpoint.folder / f"{network}.safetensors").exists():
            return Detector.load(path, classes)
    if Path(stage.resnet).is_file():
        return Detector.from_resnet(Path(stage.resnet), classes)
    try:
        path = Path(hf_hub_download(stage.resnet, "model.safetensors"))
    except Exception as error:  # The hub client has no common base for its errors.
        raise SetupError(
            f"Cannot download {stage.resnet} from huggingface.co. Check your connection, "
            "or set the stage's `resnet` to a safetensors file."
        ) from error
    return Detector.from_resnet(path, classes)


def _decode(
    records: Sequence[Record], classes: Sequence[str], run: Run
) -> dict[str, list[Picture]]:
    def picture(record: Record) -> Picture:
        return Picture.of(record, read_pixels(record.image, record.modality), classes)

    sources: dict[str, list[Picture]] = {}
    with ThreadPoolExecutor() as pool:
        for done, (record, one) in enumerate(zip(records, pool.map(picture, records), strict=True)):
            sources.setdefault(record.source, []).append(one)
            run.progress("Reading images", done + 1, len(records))
    log.info("%s: %d images from %s", run.name, len(records), ", ".join(sources))
    return sources
