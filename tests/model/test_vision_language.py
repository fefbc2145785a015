import numpy as np
import pytest
import torch
from PIL import Image
from tiny_base import write_tiny_base
from transformers import AutoTokenizer, Idefics3ForConditionalGeneration

from overfly.core.config import LanguageConfig
from overfly.core.errors import SetupError
from overfly.model.batch import Batch
from overfly.model.vision_language import VisionLanguageModel


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def view():
    coarse = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    return torch.from_numpy(np.array(Image.fromarray(coarse).resize((512, 512))))[None]


@torch.no_grad()
def test_before_training_the_logits_are_those_of_the_stock_model(view):
    model = VisionLanguageModel(LanguageConfig())
    chat = model.backbone.chat([(1, 1)], [("What is this?", "A pattern of colours.")])
    ours = model(Batch.of([chat], model.backbone), model.encode(view, "ir")[0]).logits

    folder = model.backbone.folder
    image = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    text = (
        f"<|im_start|>User:{image}What is this?<end_of_utterance>\n"
        "Assistant: A pattern of colours.<end_of_utterance>"
    )
    ids = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    stock = Idefics3ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    pixels = (view.permute(0, 3, 1, 2)[None] / 255 - 0.5) / 0.5
    logits = stock(input_ids=ids, pixel_values=pixels).logits[0]
    assert ids[0].tolist() == chat.ids.tolist()
    torch.testing.assert_close(ours, logits[-len(ours) - 1 : -1], atol=2e-3, rtol=0)


@torch.no_grad()
def test_padding_and_neighbours_change_nothing(tiny):
    model = VisionLanguageModel(tiny)
    backbone = model.backbone
    chats = [
        backbone.chat([(1, 1)], [("Fly there.", "Trajectory: <trajectory>")]),
        backbone.chat([], [("Say <trajectory>.", "No."), ("Why?", "Because.")]),
        backbone.chat([(1, 1)], [("Where?", "<trajectory>")]),
    ]
    visual = torch.randn(2, 4, 128, generator=torch.Generator().manual_seed(0))
    together = model(Batch.of(chats, backbone), visual)
    alone = [
        model(Batch.of([chat], backbone), tokens)
        for chat, tokens in zip(chats, [visual[:1], None, visual[1:]], strict=True)
    ]
    assert len(together.trajectory_hidden) == 2
    for joint, singles in zip(together, zip(*alone, strict=True), strict=True):
        torch.testing.assert_close(joint, torch.cat(singles), atol=2e-3, rtol=0)


def test_a_step_trains_one_embedding_and_the_adapters_and_they_are_saved(tiny, view, tmp_path):
    model = VisionLanguageModel(tiny).train()
    before = {name: parameter.clone() for name, parameter in model.named_parameters()}
    chat = model.backbone.chat([(1, 1)], [("<|reasoning|>What is it?", "<|ref|>ship<|/ref|>")])
    batch = Batch.of([chat], model.backbone)
    logits = model(batch, model.encode(view[:, ::4, ::4], "sar")[0]).logits
    torch.nn.functional.cross_entropy(logits, batch.targets).backward()
    torch.optim.AdamW(model.parameters(), lr=1e-3).step()

    changed = {n for n, p in model.named_parameters() if not torch.equal(p, before[n])}
    lora = {name for name in before if "lora_" in name}
    assert len(lora) == 2 * 2 * 2
    rows = {"input_rows", "output_rows"}
    assert changed == lora | rows | {"embeddings.sar.weight", "embeddings.sar.bias"}

    model.save(tmp_path)
    trained = model.output_rows.detach().clone()
    model.seed_special_rows()
    assert not torch.allclose(model.output_rows, trained, atol=1e-3)
    model.load_parts(tmp_path)
    assert torch.equal(model.output_rows, trained.half().float())
    (tmp_path / "heads.safetensors").replace(tmp_path / "adapters.safetensors")
    with pytest.raises(SetupError, match="does not fit"):
        model.load_parts(tmp_path)
