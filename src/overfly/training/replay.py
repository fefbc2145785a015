"""The base model's own answers to open questions. Training on them keeps it able to give them."""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from overfly.core.config import Strict
from overfly.datasets.record import Record
from overfly.datasets.sample import Sample, View
from overfly.datasets.samples import open_prompt
from overfly.model.backbone import Chat
from overfly.model.vision_language import VisionLanguageModel
from overfly.training.loop import Run
from overfly.training.views import encode_all

log = logging.getLogger(__name__)


class ReplayStage(Strict):
    """Later language stages mix these samples in."""

    kind: Literal["replay"] = "replay"
    images: PositiveInt = 2000
    prompts_per_image: PositiveInt = 4
    max_tokens: PositiveInt = 96
    batch: PositiveInt = 8
    # The share of later stages' samples that are these.
    share: float = 0.05


def make_replay(
    stage: ReplayStage, records: Iterable[Record], base: VisionLanguageModel, run: Run
) -> Iterator[Sample]:
    """Ask the untuned model about training images. Its answers are model-labelled."""
    rng = random.Random(run.seed)
    train = [record for record in records if record.split == "train"]
    chosen = rng.sample(train, min(stage.images, len(train)))
    views = [View(image=record.image, modality=record.modality) for record in chosen]
    asked = [
        (view, open_prompt(rng), grid, tokens)
        for view, (grid, tokens, _) in zip(views, encode_all(base, views, 1, run), strict=True)
        for _ in range(stage.prompts_per_image)
    ]
    for start in range(0, len(asked), stage.batch):
        run.progress(run.name, start, len(asked))
        part = asked[start : start + stage.batch]
        chats = [base.backbone.chat([grid], [(prompt, None)]) for _, prompt, grid, _ in part]
        with run.accelerator.autocast():
            written = _greedy(base, chats, [tokens for *_, tokens in part], stage.max_tokens)
        for (view, prompt, _, _), ids in zip(part, written, strict=True):
            if response := _whole_sentences(ids, base):
                yield Sample(
                    task="vqa",
                    source="replay",
                    split="train",
                    labelled_by="model",
                    mode="grounded",
                    views=[view],
                    turns=[(prompt, response)],
                )


@torch.no_grad()
def _greedy(
    model: VisionLanguageModel, chats: Sequence[Chat], visuals: Sequence[Tensor], steps: int
) -> list[list[int]]:
    """Decode many prompts at once, padded on the left."""
    device, prompts = visuals[0].device, []
    for chat, visual in zip(chats, visuals, strict=True):
        ids, rows = (torch.tensor(array, device=device) for array in (chat.ids, chat.visual_rows))
        prompts.append(torch.where(rows[:, None] < 0, model.embed(ids), visual.flatten(0, 1)[rows]))
    embeds = torch.nn.utils.rnn.pad_sequence(prompts, batch_first=True, padding_side="left")
    mask, cache, written = embeds.any(dim=-1), None, []
    for _ in range(steps):
        output = model.base.language(
            inputs_embeds=embeds,
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -embeds.shape[1] :],
            cache=cache,
            use_cache=True,
        )
        written.append(model.logits(output.last_hidden_state[:, -1]).argmax(-1))
        embeds, cache = model.embed(written[-1])[:, None], output.cache
        mask = torch.nn.functional.pad(mask, (0, 1), value=True)
    rows_of_ids: list[list[int]] = torch.stack(written, 1).tolist()
    return rows_of_ids


def _whole_sentences(ids: list[int], model: VisionLanguageModel) -> str:
    """The first paragraph, without a cut-off end; nothing if it repeats itself."""
    stop_id = model.backbone.stop_id
    text = model.backbone.vocabulary.decode(ids[: [*ids, stop_id].index(stop_id)])
    text, broken, _ = text.strip().partition("\n")
    if broken or stop_id not in ids:
        text = text[: text.rfind(".") + 1]
    words = text.lower().split()
    phrases = list(zip(words, words[1:], words[2:], words[3:], words[4:], strict=False))
    return text if len(set(phrases)) == len(phrases) else ""
