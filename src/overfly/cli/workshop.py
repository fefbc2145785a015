"""`overfly finetune`, `build`, `train` and `eval`. They need the `train` extra."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overfly.cli.options import JsonOption, ModalityOption, ModelOption, split_list
from overfly.cli.output import note, show_progress
from overfly.core.errors import InputError, SetupError
from overfly.core.modality import parse_modality

if TYPE_CHECKING:
    from overfly.evaluation.settings import EvalSettings

RecipeArgument = Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML recipe.")]


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"This command needs {error.name}. In Overfly's clone, run: pip install '.[train]'"
        ) from error


def finetune(
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS",
            help="COCO, VOC, YOLO or DOTA labels, polygons drawn over a raster, folders of "
            "classes, or JSON Lines of captions or questions.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the model.")
    ],
    minutes: Annotated[float, typer.Option(help="How long to take, all told.")] = 10,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Train for so many steps, instead of by the clock.")
    ] = None,
    image: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The raster under the polygons, if not beside them."),
    ] = None,
    area: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Polygons round the ground that is fully labelled."),
    ] = None,
    field: Annotated[
        str | None, typer.Option(metavar="NAME", help="The attribute that holds the class.")
    ] = None,
    rename: Annotated[
        str | None, typer.Option(metavar="OLD=NEW,...", help="Other names for classes.")
    ] = None,
    modality: ModalityOption = None,
    model: ModelOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides what is held out.")] = 0,
) -> None:
    """Teach Overfly your own classes, captions or questions. Ctrl-C keeps what it has learnt."""
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes must be a number above 0, not {minutes:g}.")
    pairs = [pair.partition("=")[::2] for pair in split_list(rename) or ()]
    if not all(old.strip() and new.strip() for old, new in pairs):
        raise InputError(f"--rename takes OLD=NEW, with commas between several, not {rename!r}.")
    kind = parse_modality(modality) if modality else None
    began_s = time.monotonic()
    with _train_extra(), show_progress() as progress:
        from overfly.training.finetune import run
        from overfly.training.finetune.job import Options

        options = Options(
            labels, output, model, kind, minutes, image, area, field, dict(pairs), seed, steps
        )
        print(run.report(run.finetune(options, progress, began_s)))
    print(f"Saved. Use it in any command with --model {output}")


def build(recipe: RecipeArgument) -> None:
    """Make one dataset, with every task, from a recipe's sources."""
    with _train_extra(), show_progress() as progress:
        from overfly.datasets.build import build as build_dataset
        from overfly.training.recipe import Recipe

        read = Recipe.read(recipe)
        dataset = build_dataset(read.sources, read.build, progress)
    shards = dataset.manifest.shards
    tasks, rewrites = Counter[str](), Counter[str]()
    for shard in shards:
        tasks.update(shard.tasks)
        rewrites.update(shard.rewrites)
    records = sum(shard.records for shard in shards)
    print(f"Built {dataset.folder}: {records:,} records, {tasks.total():,} samples.")
    for task, count in tasks.most_common():
        print(f"{count:>11,} {task}")
    if rewrites:
        print("Caption rewrites:", ", ".join(f"{n:,} {what}" for what, n in rewrites.items()))


def train(
    recipe: RecipeArgument,
    stages: Annotated[str | None, typer.Option(metavar="a,b", help="Only these stages.")] = None,
) -> None:
    """Run a recipe's training stages, going on from where they stopped."""
    with _train_extra(), show_progress() as progress:
        from overfly.training import stages as training
        from overfly.training.recipe import Recipe

        checkpoint = training.train(Recipe.read(recipe), split_list(stages) or (), progress)
    print(f"Trained {checkpoint.folder}. Use it with --model {checkpoint.folder}")


def evaluate(
    recipe: RecipeArgument,
    model: ModelOption = None,
    rows: Annotated[
        str | None,
        typer.Option(metavar="a,b", help="Only rows with these names, exams or sources."),
    ] = None,
    ways: Annotated[
        str | None,
        typer.Option(
            metavar="a,b", help="Of grounded, paper, wrong-image and untuned, only these."
        ),
    ] = None,
    paper: Annotated[bool, typer.Option("--paper", help="The same as --ways paper.")] = False,
    split: Annotated[
        str | None, typer.Option(metavar="val|test", help="The split to score.")
    ] = None,
    max_images: Annotated[int | None, typer.Option(min=1, help="At most so many a row.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where predictions go.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a checkpoint on a recipe's rows: by default, the one that the recipe trained."""
    with _train_extra(), show_progress() as progress:
        from overfly.core.checkpoint import CONFIG_FILE
        from overfly.evaluation import run
        from overfly.evaluation.table import table
        from overfly.training.recipe import Recipe

        read = Recipe.read(recipe)
        if read.eval is None:
            raise InputError(f"{recipe} has no `eval` section. docs/evaluation.md shows one.")
        settings = _overridden(read.eval, split=split, output=output)
        chosen_ways = ["paper"] if paper else split_list(ways)
        settings = settings.narrowed(split_list(rows), chosen_ways, max_images)
        if model is None and read.train and (read.train.output / CONFIG_FILE).exists():
            model = str(read.train.output)
        note(f"Scoring {model or 'the bundled weights'}. Predictions go to {settings.output}.")
        results = []
        for result in run.evaluate(read.sources, settings, model, progress):
            results.append(result)
            if as_json:
                print(result.model_dump_json(), flush=True)
    if not results:
        raise InputError(f"No row has a case in the {settings.split} split. Try another --split.")
    if not as_json:
        print(table(results))


def _overridden(settings: "EvalSettings", **options: Any) -> "EvalSettings":
    if options["split"] not in (None, "train", "val", "test"):
        raise InputError(f"Unknown split {options['split']!r}. Use train, val or test.")
    return settings.model_copy(update={k: v for k, v in options.items() if v is not None})
