"""`overfly train`: a recipe's stages in order, skipping those that are done."""

import logging
import random
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from safetensors.torch import save

from overfly.core.checkpoint import CONFIG_FILE, Checkpoint
from overfly.core.config import CheckpointConfig, LanguageConfig
from overfly.core.errors import InputError
from overfly.core.files import atomic_path, write_text
from overfly.core.progress import Progress, silent
from overfly.datasets.sample import Sample
from overfly.datasets.store import Dataset
from overfly.engines.language import find_graphs
from overfly.model.parts import part_path
from overfly.model.vision_language import VisionLanguageModel
from overfly.training.calibrate import CalibrateStage, calibrate
from overfly.training.detector import DetectorStage, train_detector
from overfly.training.heads import MEANS_FILE, HeadsStage, train_heads
from overfly.training.language import LanguageStage, Samples, train_language
from overfly.training.loop import Run
from overfly.training.recipe import Recipe, Stage, TrainSettings
from overfly.training.replay import ReplayStage, make_replay

log = logging.getLogger(__name__)
# In the output folder: what resuming needs. A finished checkpoint works without it.
STATE = "training"


def train(recipe: Recipe, only: Sequence[str] = (), progress: Progress = silent) -> Checkpoint:
    """Run the stages that are not done yet, or of those `only` some."""
    settings = recipe.train
    if settings is None:
        raise InputError("The recipe has no `train` section. docs/training.md shows one.")
    for name in set(only) - settings.stages.keys():
        raise InputError(f"The recipe has no stage {name!r}. It has {', '.join(settings.stages)}.")
    dataset = Dataset.open(recipe.build.output)
    _check_sources(settings, recipe, dataset)
    accelerator = new_accelerator(settings.precision)
    with accelerator.main_process_first():
        checkpoint = start_checkpoint(settings.output, settings.start, settings.model)
    for name, stage in settings.stages.items():
        state = settings.output / STATE / name
        if name not in (only or [name]) or _is_done(state, stage):
            continue
        run = Run(accelerator, name, settings.seed, settings.workers, progress=progress)
        run.state_path, run.save_every_s = state.with_suffix(".safetensors"), settings.save_every_s
        checkpoint = Checkpoint.open(settings.output)
        if accelerator.is_main_process:
            write_text(state.with_suffix(".json"), stage.model_dump_json())
        if accelerator.is_main_process or isinstance(stage, DetectorStage | LanguageStage):
            _run_stage(stage, recipe, settings, dataset, checkpoint, run)
        if accelerator.is_main_process:
            write_text(state.with_suffix(".done"), "")
            run.state_path.unlink(missing_ok=True)
        accelerator.wait_for_everyone()
    if accelerator.is_main_process and find_graphs(checkpoint) is None:
        from overfly.model.graphs import export_graphs

        export_graphs(checkpoint.config.language, checkpoint.folder)
    return checkpoint


def new_accelerator(precision: str = "auto") -> Accelerator:
    """Use the GPU if there is one, and bfloat16 wherever the hardware has it."""
    gpu = torch.cuda.is_available()
    if precision == "auto":
        native = torch.cuda.is_bf16_supported() if gpu else torch.cpu._is_avx512_bf16_supported()
        precision = "bf16" if native else "float32"
    return Accelerator(
        cpu=not gpu,
        mixed_precision="bf16" if precision == "bf16" else "no",
        # A step may not use every modality's embedding, nor the trajectory decoder.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


def start_checkpoint(output: Path, start: str | None, model: LanguageConfig) -> Checkpoint:
    """Open a run's output folder, first making it as a copy of `start`, or empty."""
    occupied = output.is_file() or any(output.glob("*"))
    if occupied and not (output / STATE).is_dir():
        raise InputError(f"{output} is in use and holds no training run. Choose another.")
    if not (output / CONFIG_FILE).exists():
        config = CheckpointConfig(language=model)
        (output / STATE).mkdir(parents=True, exist_ok=True)
        if start:
            origin = Checkpoint.open(None if start == "bundled" else start)
            for path in (*origin.folder.glob("*.safetensors"), *origin.folder.glob("*.onnx")):
                shutil.copyfile(path, output / path.name)
            config = origin.config
        Checkpoint(output, config).save_config()
    return Checkpoint.open(output)


def load_model(checkpoint: Checkpoint, run: Run, trained: bool = True) -> VisionLanguageModel:
    """The model to train: the base in the run's precision, and the parts trained so far."""
    dtype = torch.bfloat16 if run.accelerator.mixed_precision == "bf16" else torch.float32
    torch.manual_seed(run.seed)
    model = VisionLanguageModel(checkpoint.config.language, dtype)
    if trained:
        model.load_parts(checkpoint.folder)
        if not part_path(checkpoint.folder, "adapters").exists():
            model.seed_special_rows()
    return model


def _check_sources(settings: TrainSettings, recipe: Recipe, dataset: Dataset) -> None:
    """An optional source may be missing from the dataset, and a built one from the recipe."""
    known = {source.name for source in recipe.sources}
    known |= {shard.source for shard in dataset.manifest.shards if shard.records}
    for name, stage in settings.stages.items():
        for key in ("weights", "views", "false_alarms"):
            if unknown := sorted(getattr(stage, key, {}).keys() - known):
                raise InputError(
                    f"The stage {name!r} has {unknown[0]!r} in `{key}`, which is no source. "
                    f"The sources are {', '.join(sorted(known))}."
                )


def _is_done(state: Path, stage: Stage) -> bool:
    begun = state.with_suffix(".json")
    done = state.with_suffix(".done").exists()
    has_results = done or state.with_suffix(".safetensors").exists()
    if has_results and type(stage).model_validate_json(begun.read_bytes()) != stage:
        raise InputError(
            f"The stage {state.name!r} ran in {state.parents[1]} with other settings. "
            "Give it a new name to go on from those weights, or choose another train.output."
        )
    return done


def _run_stage(
    stage: Stage,
    recipe: Recipe,
    settings: TrainSettings,
    dataset: Dataset,
    checkpoint: Checkpoint,
    run: Run,
) -> None:
    match stage:
        case DetectorStage():
            train_detector(stage, dataset.records("train"), checkpoint, run)
        case CalibrateStage():
            resolutions_m = {source.name: source.resolution_range_m for source in recipe.sources}
            taught = [s for s in settings.stages.values() if isinstance(s, DetectorStage)]
            records = (
                r for r in dataset.records() if any(s.takes(r) for s in taught) or not taught
            )
            calibrate(stage, records, checkpoint, resolutions_m, run.progress)
        case ReplayStage():
            base = load_model(checkpoint, run, trained=False)
            made = make_replay(stage, dataset.records("train"), base, run)
            lines = "".join(sample.model_dump_json() + "\n" for sample in made)
            write_text(settings.output / STATE / f"{run.name}.jsonl", lines)
        case HeadsStage():
            model = load_model(checkpoint, run)
            means = train_heads(stage, dataset.records(), model, run)
            with atomic_path(checkpoint.folder / MEANS_FILE) as scratch:
                scratch.write_bytes(save(means))
            model.save(checkpoint.folder, ["heads"])
            checkpoint.save_config()
        case LanguageStage():
            model = load_model(checkpoint, run)
            parts = train_language(stage, _samples(settings, dataset), model, run)
            if run.accelerator.is_main_process:
                model.save(checkpoint.folder, parts)


def _samples(settings: TrainSettings, dataset: Dataset) -> Samples:
    """The dataset's training samples, with those of finished replay stages mixed in."""
    replays = []
    for name, stage in settings.stages.items():
        path = settings.output / STATE / f"{name}.jsonl"
        if isinstance(stage, ReplayStage) and path.exists() and path.stat().st_size:
            own = [Sample.model_validate_json(line) for line in path.read_bytes().splitlines()]
            replays.append((stage.share, own))

    def samples(seed: int | None) -> Iterator[Sample]:
        rng = random.Random(seed)
        if seed is None:
            yield from (sample for _, own in replays for sample in own)
        for sample in dataset.samples("train", seed):
            yield sample
            if seed is not None:
                yield from (rng.choice(own) for share, own in replays if rng.random() < share)

    return samples
