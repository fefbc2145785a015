import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from overfly.core.errors import SetupError
from overfly.dialect.tokens import SPECIAL_TOKENS
from overfly.model.backbone import open_backbone
from overfly.model.deepseek_config import DeepSeekConfig
from overfly.model.deepseek_networks import DeepSeekNetworks
from overfly.model.deepseek_weights import destinations

EXPERT = "language.model.layers.2.mlp.experts.7.up_proj.weight"


@pytest.fixture(scope="module")
def backbone(language):
    return open_backbone(language)


@pytest.fixture
def copy(language, tmp_path):
    return Path(shutil.copytree(language.base, tmp_path / "base"))


def load(language, folder):
    return open_backbone(language.model_copy(update={"base": str(folder)})).networks(torch.float32)


def test_the_full_config_builds_without_memory_to_the_published_size(miniature):
    config = DeepSeekConfig.read(miniature / "real" / "tiny.config.reconstructed.json")
    networks = DeepSeekNetworks(config)
    assert all(parameter.is_meta for parameter in networks.parameters())
    assert sum(parameter.numel() for parameter in networks.parameters()) == 3_370_501_440
    assert len(destinations(networks)) == 2582


def test_shards_load_every_tensor_into_its_place(language, copy):
    tensors = load_file(copy / "model.safetensors")
    (copy / "model.safetensors").unlink()
    for shard in range(2):
        own = dict(list(tensors.items())[shard::2])
        save_file(own, copy / f"model-0000{shard + 1}-of-00002.safetensors")
    loaded = {name: torch.cat(own) for name, own in destinations(load(language, copy)).items()}
    torch.testing.assert_close(loaded, tensors, atol=0, rtol=0, check_dtype=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop(EXPERT), f"1 missing .*{EXPERT}"),
        (lambda tensors: tensors.pop("vision.attn_pool.latent"), "1 missing .*latent"),
        (lambda tensors: tensors.update(spare=torch.zeros(1)), "1 unused .*spare"),
        # It would broadcast without an error.
        (lambda tensors: tensors.update(image_newline=torch.zeros(1)), "shape .*image_newline"),
    ],
)
def test_tensors_that_do_not_fit_are_named(change, message, language, copy):
    tensors = load_file(Path(language.base, "model.safetensors"))
    change(tensors)
    save_file(tensors, copy / "model.safetensors")
    with pytest.raises(SetupError, match=message):
        load(language, copy)


def test_stale_and_cut_off_files_are_refused(language, copy):
    weights = copy / "model.safetensors"
    shutil.copyfile(weights, copy / "model-old.safetensors")
    with pytest.raises(SetupError, match="in more than one file"):
        load(language, copy)
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(SetupError, match="damaged or incomplete"):
        load(language, copy)


def test_a_larger_sibling_is_refused(language, miniature, copy):
    shutil.copyfile(miniature / "real" / "27b.config.json", copy / "config.json")
    with pytest.raises(SetupError, match=r"use_mla.*only deepseek-ai/deepseek-vl2-tiny"):
        load(language, copy)


def test_a_config_overrides_the_defaults(language, copy):
    config = json.loads((copy / "config.json").read_bytes())
    config["language_config"] |= {"rope_theta": 500, "rms_norm_eps": 1e-3}
    (copy / "config.json").write_text(json.dumps(config))
    decoder = load(language, copy).language
    assert decoder.norm.variance_epsilon == 1e-3
    assert decoder.rotary_emb.inv_freq[4].item() == pytest.approx(500**-0.5)


def test_task_tokens_take_free_rows_and_text_cannot_spell_the_chats_own(backbone, cases):
    known = cases["tokenizer"]["special_tokens"]
    ids = dict(
        zip(SPECIAL_TOKENS, backbone.vocabulary.encode("".join(SPECIAL_TOKENS)), strict=True)
    )
    new = [ids[token] for token in ids.keys() - known.keys()]
    assert all(ids[token] == known[token] for token in ids.keys() & known.keys())
    assert sorted(new) == list(range(267, 267 + 11))
    text = "".join(known.keys() - ids.keys())
    assert backbone.vocabulary.encode(text) == [byte + 3 for byte in text.encode()]


def test_later_turns_have_no_start_token_and_no_image(backbone):
    chat = backbone.chat([(1, 1)], [("A", "B"), ("C", None)])
    spell = backbone.vocabulary.spell
    tail = [*spell("B"), 1, 265, *spell(": C\n\n"), 266, *spell(":")]
    assert chat.ids[-len(tail) :].tolist() == tail


@given(st.integers(1, 1500), st.sampled_from([1, 2, 300, 385, 1000]), st.integers(1, 9))
def test_any_picture_fits_its_budget_and_every_tile_is_read(backbone, width, height, tiles):
    grid = across, down = backbone.grid(width, height, tiles)
    views = backbone.views(np.zeros((height, width, 3), np.uint8), grid)
    order = backbone.visual_order(grid)
    assert math.prod(grid) <= tiles
    assert views.shape == (backbone.view_count(grid), 384, 384, 3)
    assert views[0].min() == 0
    assert len(order) == 211 + 14 * down * (14 * across + 1)
    assert len(set(order)) == 196 * len(views) + 2
