"""`overfly train` on a tiny base model: many processes, resuming, and bad recipes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from blobs import paint
from PIL import Image
from safetensors.torch import load_file
from tiny_base import write_tiny_base

from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import InputError
from overfly.datasets.build import build
from overfly.training.recipe import Recipe
from overfly.training.stages import train

PARTS = "adapters", "embeddings", "trajectory"
STAGE = {"kind": "language", "steps": 14, "batch": 6, "lr": 1e-3, "balance": 0.5}
# Graphs for a new base take long to export, and these tests do not run them.
SCRIPT = """
import sys, pathlib, accelerate
from overfly.training import recipe, stages
stages.find_graphs = lambda checkpoint: checkpoint.folder
stages.train(recipe.Recipe.read(pathlib.Path(sys.argv[1])))
print("processes:", accelerate.PartialState().num_processes)
"""


@pytest.fixture(scope="module")
def write_recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    model = write_tiny_base(folder / "base").model_dump(include={"base"})
    sources = []
    for modality in ("opt", "sar"):
        (folder / modality).mkdir()
        images, boxes = [], []
        for number in range(3):
            x = 20 + 30 * number + 9 * len(sources)
            picture = paint((256, 256), ship=[(x, 40, x + 60, 70)])
            Image.fromarray(picture).save(folder / modality / f"{number}.png")
            images.append({"id": number, "file_name": f"{number}.png"})
            boxes.append({"image_id": number, "category_id": 1, "bbox": [x, 40, 60, 30]})
        coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "ship"}]}
        (folder / modality / "train.json").write_text(json.dumps(coco))
        source = {"name": modality, "path": modality, "modality": modality, "scene": "harbor"}
        sources.append(source | {"samples": {"detect-paper": 1, "plan": 1, "classify-paper": 1}})
    (folder / "script.py").write_text(SCRIPT)

    def write(name, **stages):
        settings = {"output": name, "model": model, "precision": "float32", "save_every_s": 0}
        settings["stages"] = stages or {"tune": STAGE}
        content = {"sources": sources, "build": {"output": "data", "routes": 6}, "train": settings}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        return folder / f"{name}.yaml"

    recipe = Recipe.read(write("data"))
    build(recipe.sources, recipe.build)
    return write


@pytest.fixture(autouse=True)
def no_graphs(monkeypatch):
    monkeypatch.setattr("overfly.training.stages.find_graphs", lambda checkpoint: checkpoint.folder)


def launch(path, *launcher):
    command = sys.executable, *launcher, path.parent / "script.py", path
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def weights(path):
    files = (load_file(path.with_suffix("") / f"{part}.safetensors") for part in PARTS)
    return torch.cat([tensor.float().flatten() for file in files for tensor in file.values()])


@pytest.fixture(scope="module")
def unbroken(write_recipe):
    path = write_recipe("unbroken")
    assert "processes: 1" in launch(path).communicate()[0]
    return weights(path)


def test_two_processes_train_to_the_same_weights_as_one(write_recipe, unbroken):
    path = write_recipe("two")
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"
    assert "processes: 2" in launch(path, *launcher, "--nproc-per-node", "2").communicate()[0]
    other = write_recipe("other", tune=STAGE | {"batch": 3})
    train(Recipe.read(other))
    assert (weights(path) - unbroken).norm() < 0.02 * (weights(other) - unbroken).norm()


def test_a_killed_run_resumes_to_where_an_unbroken_one_ends(write_recipe, unbroken):
    path = write_recipe("killed")
    state = path.with_suffix("") / "training" / "tune.safetensors"
    process = launch(path)
    while not state.exists() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL and state.exists()
    launch(path).communicate()
    assert torch.equal(weights(path), unbroken)


def test_every_kind_of_language_stage_runs_once(write_recipe):
    stages = {
        "replay": {"kind": "replay", "images": 2, "prompts_per_image": 2, "max_tokens": 4},
        "heads": {"kind": "heads"},
        "tune": STAGE | {"steps": 2, "embeddings": False, "cache": True},
    }
    recipe = Recipe.read(write_recipe("kinds", **stages))
    folder = train(recipe).folder
    assert Checkpoint.open(folder).config.language.scenes == [("opt", "harbor"), ("sar", "harbor")]
    assert not (folder / "embeddings.safetensors").exists()
    written_ns = (folder / "adapters.safetensors").stat().st_mtime_ns
    train(recipe)
    assert (folder / "adapters.safetensors").stat().st_mtime_ns == written_ns
    recipe.train.stages["tune"].lr = 0.5
    with pytest.raises(InputError, match="other settings"):
        train(recipe)


def test_an_occupied_folder_is_left_alone(write_recipe):
    recipe = Recipe.read(write_recipe("opt"))
    with pytest.raises(InputError, match="in use"):
        train(recipe)
    assert np.sum([path.suffix == ".png" for path in recipe.train.output.iterdir()]) == 3


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (STAGE | {"learning_rate": 1}, "tune.language.learning_rate"),
        ({"kind": "language", "batch": 1, "lr": 1}, "steps, minutes or epochs"),
        ({"kind": "detecter"}, "'detector'"),
    ],
)
def test_a_fault_in_a_recipe_is_named(write_recipe, stage, message):
    with pytest.raises(InputError, match=message):
        Recipe.read(write_recipe("bad", tune=stage))


@pytest.mark.parametrize(
    "stage",
    [
        {"kind": "detector", "steps": 1, "batch": 1, "lr": 1, "weights": {"opt": 1, "SAR": 1}},
        {"kind": "heads", "views": {"SAR": 1}},
        {"kind": "calibrate", "false_alarms": {"SAR": 0.1}},
    ],
)
def test_a_misspelt_source_stops_the_run_before_its_first_stage(write_recipe, stage):
    recipe = Recipe.read(write_recipe("misspelt", first=STAGE, second=stage))
    with pytest.raises(InputError, match=r"'second' has 'SAR'.*opt, sar"):
        train(recipe)
    assert not recipe.train.output.exists()


def test_the_shipped_recipes_read():
    folder = Path(__file__).parents[2] / "recipes"
    paper, bundled = (Recipe.read(folder / f"{name}.yaml").train for name in ("paper", "bundled"))
    assert paper.model.backbone == "deepseek-vl2"
    assert {stage.kind for stage in paper.stages.values()} == {"language"}
    assert "detector" in bundled.stages


@pytest.mark.parametrize(
    "names", [("both-stages", "one-stage", "one-embedding"), ("decoded-flights", "text-flights")]
)
def test_the_arms_of_an_ablation_have_equal_budgets(names):
    folder = Path(__file__).parents[2] / "recipes" / "ablations"
    arms = [Recipe.read(folder / f"{name}.yaml").train for name in names]
    assert len({sum(s.steps * s.batch for s in arm.stages.values()) for arm in arms}) == 1
    assert len({arm.output for arm in arms}) == len(names)
