"""The paper's model: what is trained on top of a frozen backbone."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import torch
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import save
from torch import Tensor, nn

from overfly.core.checkpoint import Checkpoint
from overfly.core.config import LanguageConfig
from overfly.core.files import atomic_path
from overfly.core.modality import MODALITIES, Modality
from overfly.model.backbone import open_backbone
from overfly.model.batch import Batch
from overfly.model.networks import POOLED_PER_CHANNEL
from overfly.model.parts import PARTS, Part, misfit, part_path, read_part
from overfly.model.trajectory import TrajectoryDecoder


class Output(NamedTuple):
    """Logits for `Batch.targets`, and the hidden states at `Batch.trajectory_positions`."""

    logits: Tensor
    trajectory_hidden: Tensor


class VisionLanguageModel(nn.Module):
    """The frozen base has `dtype`. Trained parts are float32: use autocast if the two differ."""

    special_ids: Tensor
    special_rows: Tensor

    def __init__(self, config: LanguageConfig, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.config = config
        self.backbone = open_backbone(config)
        self.base = self.backbone.networks(dtype).requires_grad_(False)
        patches, hidden_size = self.base.patch_embedding, self.base.lm_head.in_features
        names = ["shared"] if config.shared_embedding else MODALITIES
        self.embeddings = nn.ModuleDict({name: copy.deepcopy(patches) for name in names})
        sizes = {"scenes": len(config.scenes), "contents": len(config.contents)}
        pooled_size = patches.out_channels * POOLED_PER_CHANNEL
        self.heads = nn.ModuleDict(
            {name: nn.Linear(pooled_size, size) for name, size in sizes.items() if size}
        )
        self.trajectory = TrajectoryDecoder(hidden_size) if config.trajectory_decoder else None
        lora = LoraConfig(
            r=config.lora_rank, lora_alpha=config.lora_alpha, target_modules=["q_proj", "v_proj"]
        )
        inject_adapter_in_model(lora, self.base.language)
        self._add_special_rows()
        for part in PARTS:
            for parameter in self.part(part).values():
                parameter.data = parameter.data.float()
                parameter.requires_grad_(True)
        self.eval()

    def _add_special_rows(self) -> None:
        ids = torch.tensor(list(self.backbone.vocabulary.special_ids.values()))
        table = self.base.language.embed_tokens.weight
        self.input_rows = nn.Parameter(table[ids])
        self.output_rows = nn.Parameter(self.base.lm_head.weight[ids])
        rows = torch.full((len(table),), -1).index_copy(0, ids, torch.arange(len(ids)))
        self.register_buffer("special_ids", ids, persistent=False)
        self.register_buffer("special_rows", rows, persistent=False)

    @torch.no_grad()
    def seed_special_rows(self) -> None:
        """Start each new token as the mean of its spelling. Unused rows are all nearly alike."""
        vocabulary = self.backbone.vocabulary
        for row, token in enumerate(vocabulary.special_ids):
            if not vocabulary.knows(token):
                spelling = vocabulary.spell(token)
                self.input_rows[row] = self.base.language.embed_tokens.weight[spelling].mean(0)
                self.output_rows[row] = self.base.lm_head.weight[spelling].mean(0)

    def encode(self, views: Tensor, modality: Modality) -> tuple[Tensor, Tensor]:
        """From (views, side, side, 3) bytes: visual tokens, and each view's pooled features."""
        embedding = self.embeddings["shared" if self.config.shared_embedding else modality]
        pixels = views.permute(0, 3, 1, 2).float() / 127.5 - 1
        patches = embedding(pixels).flatten(2).transpose(1, 2)  # views, patches, width
        features, pooled = self.base.encode(patches.to(self.base.lm_head.weight.dtype))
        return self.base.project(features), pooled

    def embed(self, ids: Tensor) -> Tensor:
        """The language model's input for token ids."""
        return _overlay(
            self.base.language.embed_tokens(ids), self.input_rows, self.special_rows[ids]
        )

    def logits(self, hidden: Tensor) -> Tensor:
        """Next-token logits of last hidden states."""
        logits = self.base.lm_head(hidden.to(self.base.lm_head.weight.dtype))
        special = nn.functional.linear(hidden.float(), self.output_rows)
        return logits.index_copy_(-1, self.special_ids, special.to(logits.dtype))

    def forward(self, batch: Batch, visual: Tensor | None = None) -> Output:
        """`visual` has the tokens of all the batch's views in order, as `encode` gives them."""
        embeds = self.embed(batch.ids)
        if visual is not None and visual.numel():
            embeds = _overlay(embeds, visual.flatten(0, -2), batch.visual_rows)
        output = self.base.language(
            inputs_embeds=embeds, position_ids=batch.position_ids, use_cache=False
        )
        hidden = output.last_hidden_state.flatten(0, 1)
        return Output(
            self.logits(hidden.index_select(0, batch.label_positions)),
            hidden.index_select(0, batch.trajectory_positions),
        )

    def part(self, part: Part) -> dict[str, nn.Parameter]:
        """The parameters of a trained part, by their names in its file."""
        if part == "adapters":
            named = self.base.language.named_parameters()
            lora = {name.removesuffix(".default.weight"): p for name, p in named if "lora_" in name}
            return lora | {"input_rows": self.input_rows, "output_rows": self.output_rows}
        module = getattr(self, part)
        return {} if module is None else dict(module.named_parameters())

    def save(self, folder: Path, parts: Iterable[Part] = PARTS) -> None:
        """Write parts in half precision. The config is the caller's to write."""
        for part in parts:
            tensors = {n: p.detach().cpu().half().contiguous() for n, p in self.part(part).items()}
            if tensors:
                with atomic_path(part_path(folder, part)) as scratch:
                    scratch.write_bytes(save(tensors))

    @torch.no_grad()
    def load_parts(self, folder: Path, parts: Iterable[Part] = PARTS) -> None:
        """Read those of the parts that the folder has."""
        for part in parts:
            arrays, parameters = read_part(folder, part), self.part(part)
            if not arrays or not parameters:
                continue
            shapes = {name: parameter.shape for name, parameter in parameters.items()}
            if {name: array.shape for name, array in arrays.items()} != shapes:
                raise misfit(part_path(folder, part))
            for name, parameter in parameters.items():
                parameter.copy_(torch.from_numpy(arrays[name]))

    @classmethod
    def load(cls, checkpoint: Checkpoint, dtype: torch.dtype = torch.float32) -> Self:
        """The model of a checkpoint."""
        model = cls(checkpoint.config.language, dtype)
        model.load_parts(checkpoint.folder)
        return model


def _overlay(embeds: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Replace embeddings by rows of a table, wherever `rows` is not -1."""
    chosen = nn.functional.embedding(rows.clamp(min=0), table)
    return torch.where(rows[..., None] < 0, embeds, chosen.to(embeds.dtype))
