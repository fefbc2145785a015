import json

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from overfly import Agent
from overfly.core.checkpoint import Checkpoint
from overfly.training.finetune.job import Options
from overfly.training.finetune.run import finetune
from overfly.training.heads import MEANS_FILE

COLOURS = {"Red_Algae": (190, 40, 50), "blue ice": (150, 200, 250)}


def picture(path, colour, seed):
    patches = np.random.default_rng(seed).normal(colour, 18, (16, 16, 3)).clip(0, 255)
    Image.fromarray(patches.astype(np.uint8)).resize((128, 128)).save(path)
    return path


def test_scenes_and_words_are_learnt_and_the_old_scenes_kept(tmp_path):
    rows = [
        {
            "image": picture(tmp_path / f"{name} {seed}.png", colour, seed).name,
            "label": name,
            "question": "Which survey is this from?",
            "answer": "Kestrel",
        }
        for name, colour in COLOURS.items()
        for seed in range(3)
    ]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = Options(
        tmp_path / "own.jsonl", tmp_path / "model", modality="opt", minutes=0.1, steps=30
    )
    scenes, answers = finetune(options)
    assert (scenes.after, answers.before, answers.after) == (100, 0, 100)

    agent, unseen = (
        Agent(tmp_path / "model"),
        picture(tmp_path / "new.png", COLOURS["Red_Algae"], 9),
    )
    assert agent.classify(unseen, modality="opt").label == "red algae"
    assert agent.ask(unseen, "How many ships are there?", modality="opt").count == 0

    old, new = Checkpoint.open(), Checkpoint.open(tmp_path / "model")
    means, head = load_file(old.part(MEANS_FILE))["means"], load_file(new.part("heads.safetensors"))
    logits = means.float() @ head["scenes.weight"].float().T + head["scenes.bias"]
    optical = torch.tensor([kind == "opt" for kind, _ in new.config.language.scenes])
    rows = optical[: len(means)].nonzero()[:, 0]
    assert logits.masked_fill(~optical, -1e4).argmax(1)[rows].tolist() == rows.tolist()
