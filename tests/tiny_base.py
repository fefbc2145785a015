"""A SmolVLM with random weights and few layers, and a checkpoint with every part changed."""

import shutil

import torch
from transformers import Idefics3Config, Idefics3ForConditionalGeneration

from overfly.core.checkpoint import Checkpoint
from overfly.core.config import CheckpointConfig, LanguageConfig
from overfly.model.backbone import open_backbone
from overfly.model.parts import PARTS
from overfly.model.vision_language import VisionLanguageModel

SCENES = [("sar", "sea"), ("opt", "forest"), ("sar", "harbor")]


def write_tiny_base(folder):
    """Write the base into a folder, and give a config that names it. Its views are 128 px."""
    real = open_backbone(LanguageConfig()).folder
    config = Idefics3Config.from_pretrained(real)
    widths = {"hidden_size": 128, "intermediate_size": 192, "num_attention_heads": 2}
    config.vision_config.update(widths | {"num_hidden_layers": 1, "image_size": 128})
    config.text_config.update(widths | {"num_hidden_layers": 2, "num_key_value_heads": 1})
    # The default base has no such biases, so only this one would show that they were dropped.
    config.text_config.attention_bias = True
    torch.manual_seed(0)
    base = Idefics3ForConditionalGeneration(config)
    for name, parameter in base.model.text_model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    base.bfloat16().save_pretrained(folder)
    shutil.copy(real / "tokenizer.json", folder)
    return LanguageConfig(base=str(folder), scenes=SCENES, contents=["ship"])


@torch.no_grad()
def write_changed_checkpoint(config, folder, spread=0.05):
    torch.manual_seed(0)
    model = VisionLanguageModel(config)
    for part in PARTS:
        for parameter in model.part(part).values():
            parameter += spread * torch.randn_like(parameter)
    model.save(folder)
    return Checkpoint(folder, CheckpointConfig(language=config))
