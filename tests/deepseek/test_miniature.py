"""Against the outputs of the DeepSeek-VL2 authors' code, at the miniature's own tolerances."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from overfly.core.checkpoint import Checkpoint
from overfly.core.config import CheckpointConfig
from overfly.engines.torch_language import TorchEngine
from overfly.inference.context import Context, Prompt
from overfly.model.batch import Batch
from overfly.model.vision_language import VisionLanguageModel

NAMES = ["small", "square", "wide", "three"]


@pytest.fixture(scope="module")
def model(language):
    return VisionLanguageModel(language).requires_grad_(False)


@pytest.fixture(scope="module")
def expected(miniature):
    return load_file(miniature / "expected.safetensors")


@pytest.fixture
def prepare(model, miniature, cases, monkeypatch):
    """Give a case's chat, and the views of each of its images."""

    def prepare(name, response=None):
        backbone = model.backbone
        case = next(case for case in cases["cases"] if case["name"] == name)
        pictures = [Image.open(miniature / file).convert("RGB") for file in case["images"]]
        grids = [backbone.grid(*picture.size, tiles=9) for picture in pictures]
        views = [backbone.views(np.array(p), g) for p, g in zip(pictures, grids, strict=True)]
        text = case["user"].removeprefix("<image>\n")
        if "<image>" in text:  # Overfly's own prompts put all their images first.
            monkeypatch.setattr(
                backbone,
                "prompt_ids",
                lambda text, grids, first: backbone.message_ids(
                    text.split("<image>"), grids, first
                ),
            )
        return backbone.chat(grids, [(text, response)]), views

    return prepare


def assert_near(ours, theirs, tolerance=5e-5):
    torch.testing.assert_close(ours, theirs.reshape(ours.shape), atol=tolerance, rtol=0)


def visual_tokens(model, views, modality="opt"):
    return model.encode(torch.from_numpy(np.concatenate(views)), modality)[0]


@pytest.mark.parametrize("name", NAMES)
def test_ids_and_image_positions(name, prepare, expected):
    chat, _ = prepare(name)
    assert chat.ids.tolist() == expected[f"{name}.input_ids"].ravel().tolist()
    assert (chat.visual_rows >= 0).tolist() == expected[f"{name}.image_mask"].ravel().tolist()


@pytest.mark.parametrize("name", NAMES)
def test_pixels_and_tower(name, prepare, model, expected, cases):
    _, views = prepare(name)
    grids = expected[f"{name}.tile_grid"].tolist()
    # The authors encode a lone tile as well as the global view, which is the same picture.
    read = [own[[0, 0]] if grid == [1, 1] else own for own, grid in zip(views, grids, strict=True)]
    pixels = torch.from_numpy(np.concatenate(read)).permute(0, 3, 1, 2) / 127.5 - 1
    every = cases["strides"]["pixels"]
    assert_near(pixels[..., ::every, ::every], expected[f"{name}.pixels"], 1e-6)
    features, _ = model.base.encode(model.embeddings["opt"](pixels).flatten(2).mT)
    assert_near(features[:, :: cases["strides"]["vision"]], expected[f"{name}.vision"])


@pytest.mark.parametrize("name", NAMES)
def test_decoder_input_and_logits(name, prepare, model, expected, cases):
    chat, views = prepare(name)
    seen = {}
    hook = model.base.language.register_forward_pre_hook(
        lambda _, __, given: seen.update(given), with_kwargs=True
    )
    last = torch.arange(len(chat.ids))[-8:]
    batch = Batch.of([chat], model.backbone)._replace(label_positions=last)
    with hook:
        logits = model(batch, visual_tokens(model, views)).logits
    embeds = seen["inputs_embeds"][0, : len(chat.ids) : cases["strides"]["embeds"]]
    assert_near(embeds, expected[f"{name}.embeds"])
    assert_near(logits, expected[f"{name}.logits"])


@pytest.mark.parametrize("name", NAMES)
def test_greedy_ids_through_the_engine_and_its_cache(name, prepare, language, expected, tmp_path):
    chat, views = prepare(name)
    engine = TorchEngine(Checkpoint(tmp_path, CheckpointConfig(language=language)))
    tokens = np.concatenate(engine.encode(np.concatenate(views), "opt")[0])
    visual = chat.visual_rows >= 0
    context = Context(engine)
    _, logits = context.read(
        Prompt(np.where(visual, -1, chat.ids), tokens[chat.visual_rows[visual]])
    )
    ids = [int(logits.argmax())]
    while len(ids) < 12:
        ids.append(int(context.extend(ids[-1:]).argmax()))
    assert ids == expected[f"{name}.generated"].ravel().tolist()


@pytest.mark.parametrize("modality", ["opt", "sar", "ir"])
def test_loss_with_each_patch_embedding(modality, prepare, model, expected, cases):
    chat, views = prepare(cases["loss"]["case"], cases["loss"]["answer"])
    labels = np.where(chat.labelled, chat.ids, -100)
    assert chat.ids.tolist() == expected["loss.input_ids"].tolist()
    # Nothing predicts the first position, so its label is never scored.
    assert labels[1:].tolist() == expected["loss.labels"][1:].tolist()
    batch = Batch.of([chat], model.backbone)
    logits = model(batch, visual_tokens(model, views, modality)).logits
    assert_near(torch.nn.functional.cross_entropy(logits, batch.targets), expected["loss.value"])


def test_the_grouped_kernel_that_the_full_size_uses_gives_the_same(prepare, language, expected):
    chat, views = prepare("small")
    model = VisionLanguageModel(language)
    model.base.language.set_experts_implementation("grouped_mm")
    batch = Batch.of([chat], model.backbone)._replace(label_positions=torch.arange(435, 443))
    assert_near(model(batch, visual_tokens(model, views)).logits, expected["small.logits"])


def test_dialogues_packed_in_one_row_do_not_see_each_other(prepare, model):
    pictured, views = prepare("small", "A road.")
    chats = [pictured, *(model.backbone.chat([], [(text, "No.")]) for text in ("Ships?", "Cars?"))]
    visual = visual_tokens(model, views)
    batch = Batch.of(chats, model.backbone)
    alone = [model(Batch.of([chat], model.backbone), visual).logits for chat in chats]
    assert len(batch.ids) == 2
    assert_near(model(batch, visual).logits, torch.cat(alone))


def test_bfloat16_trains_with_its_routers_in_float32(prepare, language, cases):
    chat, views = prepare(cases["loss"]["case"], cases["loss"]["answer"])
    model = VisionLanguageModel(language, torch.bfloat16).train()
    routed = []
    router = model.base.language.layers[1].mlp.gate
    router.register_forward_hook(lambda _, __, output: routed.append(output[0].dtype))
    batch = Batch.of([chat], model.backbone)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(batch, visual_tokens(model, views, "sar")).logits
    loss = torch.nn.functional.cross_entropy(logits.float(), batch.targets)
    loss.backward()
    assert loss.item() == pytest.approx(cases["loss"]["value"], abs=0.1)
    assert routed == [torch.float32]
    assert 0 < model.embeddings["sar"].weight.grad.norm() < torch.inf
