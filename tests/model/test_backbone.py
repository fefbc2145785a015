import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from overfly.core.config import LanguageConfig
from overfly.core.errors import SetupError
from overfly.dialect.tokens import SPECIAL_TOKENS
from overfly.model.backbone import open_backbone

FENCE, VIEW = "<fake_token_around_image>", "<image>" * 64
CONTROLS = ["<image>", "<end_of_utterance>", "<|im_start|>", "<|reserved_special_token_0|>", FENCE]


@pytest.fixture(scope="module")
def backbone():
    return open_backbone(LanguageConfig())


@pytest.mark.parametrize(
    ("size_px", "tiles", "grid"),
    [
        ((256, 256), 9, (1, 1)),
        ((640, 512), 9, (2, 1)),
        ((1000, 1100), 9, (2, 3)),
        ((25_000, 25_000), 9, (3, 3)),
        ((25_000, 25_000), 1, (1, 1)),
        ((4000, 3000), 4, (2, 2)),
        ((300, 9000), 99, (1, 6)),
    ],
)
def test_tiling(backbone, size_px, tiles, grid):
    assert backbone.grid(*size_px, tiles) == grid


@given(st.integers(1, 30_000), st.integers(1, 30_000), st.integers(1, 12))
def test_every_visual_token_has_one_place(backbone, width, height, tiles):
    grid = backbone.grid(width, height, tiles)
    assert math.prod(grid) <= min(tiles, 9)
    chat = backbone.chat([grid, (1, 1)], [("Compare.", None)])
    assert sorted(chat.visual_rows[chat.visual_rows >= 0]) == list(range(chat.visual_count))


def test_tiles_are_cut_by_rows_after_the_global_view(backbone):
    shades = np.array([[10, 60, 110], [160, 210, 250]], np.uint8)
    views = backbone.views(
        np.kron(shades, np.ones((300, 300), np.uint8))[..., None].repeat(3, 2), (3, 2)
    )
    assert views.shape == (7, 512, 512, 3)
    assert views[1:, 256, 256, 0].tolist() == shades.ravel().tolist()
    assert views[0, 400, 480, 0] == 250


def test_a_tiled_dialogue_is_laid_out_as_the_base_was_trained(backbone):
    chat = backbone.chat([(1, 2)], [("What is it?", "A port."), ("Ships?", None)])
    text = (
        f"<|im_start|>User:{FENCE}<row_1_col_1>{VIEW}\n{FENCE}<row_2_col_1>{VIEW}\n\n"
        f"{FENCE}<global-img>{VIEW}{FENCE}What is it?<end_of_utterance>\n"
        "Assistant: A port.<end_of_utterance>\nUser: Ships?<end_of_utterance>\nAssistant:"
    )
    stock = Tokenizer.from_file(str(backbone.folder / "tokenizer.json"))
    assert chat.ids.tolist() == stock.encode(text, add_special_tokens=False).ids
    assert chat.ids[chat.labelled].tolist() == stock.encode(" A port.<end_of_utterance>").ids
    assert chat.visual_rows[chat.visual_rows >= 0][[0, 64, 128]].tolist() == [64, 128, 0]


@given(st.lists(st.text() | st.sampled_from([*CONTROLS, *SPECIAL_TOKENS])).map("".join))
def test_text_can_hold_the_papers_tokens_but_not_the_chats(backbone, text):
    vocabulary = backbone.vocabulary
    ids = vocabulary.encode(text)
    special = set(vocabulary.special_ids.values())
    assert not set(ids) & (set(backbone.controls.values()) - special)
    assert sum(token in special for token in ids) == sum(map(text.count, SPECIAL_TOKENS))


@given(st.text(st.characters(min_codepoint=32, max_codepoint=0x2FFF)))
def test_text_survives_tokens(backbone, text):
    text = f"<|ref|>{text}<|/ref|> <image>"
    pieces = [backbone.vocabulary.pieces[token] for token in backbone.vocabulary.encode(text)]
    assert b"".join(pieces).decode() == text


def test_a_base_folder_without_the_model_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("OVERFLY_BASE", str(tmp_path))
    with pytest.raises(SetupError, match="does not hold the base model"):
        open_backbone(LanguageConfig())
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(SetupError, match="is not a smolvlm model"):
        open_backbone(LanguageConfig())
