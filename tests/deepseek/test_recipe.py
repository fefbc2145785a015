"""The miniature through `build` and both stages of `train`, and then through every task.

Its frozen weights are random, so its words are noise. What is checked is all that surrounds them.
"""

import json

import numpy as np
import pytest
import torch
import yaml
from blobs import CONFIG, Blobs, paint
from PIL import Image

from overfly import Agent
from overfly.core.checkpoint import Checkpoint
from overfly.datasets.build import build
from overfly.datasets.store import Dataset
from overfly.inference.operations import Operations
from overfly.model.batch import Batch
from overfly.model.vision_language import VisionLanguageModel
from overfly.tasks.route_text import parse_route
from overfly.training.recipe import Recipe
from overfly.training.stages import train
from overfly.training.views import cut_views, encode_cut

TASKS = ["detect", "caption", "classify", "vqa", "relate", "decompose", "plan", "decide"]
SHIPS = [(60, 60, 160, 100), (170, 70, 230, 100), (300, 200, 420, 250)]
PICTURE = paint((500, 300), ship=SHIPS)
POSES = (0, 0, 30, 0, 0, 0), (80, 40, 60, 0, 0, 90)


def write_source(folder, modality, shift):
    """Two pictures of ships, each of two tiles."""
    folder.mkdir()
    images, annotations = [], []
    for number in range(2):
        ships = np.add(SHIPS, shift * (1 + number) * np.array([1, -0.5, 1, -0.5]))
        Image.fromarray(paint((500, 300), ship=ships)).save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "width": 500, "height": 300})
        annotations += [
            {"image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for x1, y1, x2, y2 in ships.tolist()
        ]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "ship"}]}
    (folder / "train.json").write_text(json.dumps(coco))
    samples = {task if task == "decide" else f"{task}-paper": 1 for task in TASKS}
    source = {"name": modality, "path": modality, "modality": modality, "resolution_m": 1}
    return source | {"scene": "harbor", "samples": samples}


@pytest.fixture(scope="module")
def recipe(language, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    shifts = {"opt": 8, "sar": 22, "ir": 36}
    stage = {"kind": "language", "batch": 4, "lr": 0.01}
    settings = {
        "sources": [write_source(folder / name, name, shift) for name, shift in shifts.items()],
        "build": {"output": "dataset"},
        "train": {
            "output": "model",
            "model": language.model_dump(),
            "precision": "float32",
            "stages": {
                "generation": stage | {"steps": 4, "tasks": ["caption", "classify"]},
                "instruction": stage | {"epochs": 1, "tiles": 9},
            },
        },
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    recipe = Recipe.read(folder / "recipe.yaml")
    build(recipe.sources, recipe.build)
    return recipe


@pytest.fixture(scope="module")
def trained(recipe):
    return train(recipe)


@torch.no_grad()
def loss_of(model, sample):
    cut = cut_views(sample.views, model.backbone, 9)
    batch = Batch.of([model.backbone.chat(cut.grids, sample.turns)], model.backbone)
    logits = model(batch, encode_cut(model, cut)[0]).logits
    return torch.nn.functional.cross_entropy(logits, batch.targets).item()


def test_training_lowers_every_tasks_loss_and_moves_every_embedding(recipe, trained, language):
    samples = {sample.task: sample for sample in Dataset.open(recipe.build.output).samples("train")}
    before, after = VisionLanguageModel(language), VisionLanguageModel.load(trained)
    for task in TASKS:
        assert loss_of(after, samples[task]) < loss_of(before, samples[task]) - 0.2, task
    for name, embedding in after.embeddings.items():
        assert not torch.allclose(embedding.weight, before.embeddings[name].weight, atol=1e-3)


@pytest.fixture
def routed(monkeypatch):
    """Noise would pick any task, so the two messages in plain words get their true routes."""
    monkeypatch.setattr("overfly.tasks.thread.route", lambda *_: parse_route("any road"))
    plan = parse_route("plan ship #largest")
    monkeypatch.setattr("overfly.tasks.plan.route", lambda *_, verb: plan)


def answers_of(agent):
    talk = agent.conversation(PICTURE, modality="opt")
    return {
        "detect": talk.detect(),
        "caption": talk.caption(),
        "classify": talk.classify(["harbor", "forest"]),
        "vqa": talk.ask("Is there a road?"),
        "relate": talk.relate(*SHIPS[:2]),
        "decompose": talk.decompose((0, 0, 250, 150)),
        "plan": agent.plan(PICTURE, "Fly to the largest ship.", modality="opt", start_px=(9, 9)),
        "decide": agent.decide([PICTURE] * 3, *POSES, modality="opt"),
    }


def test_the_papers_way_gives_an_answer_of_each_task(trained, routed):
    answers = answers_of(Agent(trained.folder, paper=True))
    assert [answer.task for answer in answers.values()] == TASKS
    assert sum(answers["classify"].probabilities.values()) == pytest.approx(1)
    # These three need a response in the paper's form, which noise is not.
    declined = {task for task, answer in answers.items() if answer.declined}
    assert declined <= {"relate", "decompose", "plan"}


def test_with_a_detector_all_eight_tasks_are_answered(trained, routed, monkeypatch):
    monkeypatch.setattr(Operations, "detector", Blobs())
    agent = Agent(trained.folder)
    config = trained.config.model_copy(update={"detector": CONFIG})
    agent.operations = Operations(Checkpoint(trained.folder, config))
    answers = answers_of(agent)
    assert [answer.task for answer in answers.values()] == TASKS
    assert not any(answer.declined for answer in answers.values())
    assert answers["detect"].count == len(SHIPS)
    assert answers["vqa"].answer.startswith(("Yes.", "No."))
    assert answers["relate"].subject == answers["relate"].object == "ship"
    assert len(answers["plan"].waypoints) > 1
