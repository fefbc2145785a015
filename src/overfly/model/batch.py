"""Dialogues padded into one batch, with every index worked out before the device sees them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from overfly.dialect.tokens import TRAJECTORY
from overfly.model.backbone import Backbone, Chat


class Batch(NamedTuple):
    """Padding is on the right, where causal attention never looks, so there is no mask."""

    ids: Tensor
    # As in `Chat`, but into all the dialogues' visual tokens, stacked in order.
    visual_rows: Tensor
    # Flat positions whose next token is labelled, and those tokens.
    label_positions: Tensor
    targets: Tensor
    # Flat position of the last `<trajectory>` in a response, for each dialogue that has one.
    trajectory_positions: Tensor

    @classmethod
    def of(cls, chats: Sequence[Chat], backbone: Backbone) -> Self:
        """Pad dialogues to the longest."""
        shape = len(chats), max(len(chat.ids) for chat in chats)
        ids, rows = np.full(shape, backbone.stop_id), np.full(shape, -1)
        labelled = np.zeros(shape, bool)
        offset = 0
        for line, chat in enumerate(chats):
            used = line, slice(len(chat.ids))
            ids[used], labelled[used] = chat.ids, chat.labelled
            rows[used] = np.where(chat.visual_rows < 0, -1, chat.visual_rows + offset)
            offset += chat.visual_count
        flights = labelled & (ids == backbone.vocabulary.special_ids[TRAJECTORY])
        last = np.where(flights, np.arange(ids.size).reshape(shape), -1).max(axis=1)
        arrays = ids, rows, np.flatnonzero(labelled) - 1, ids[labelled], last[last >= 0]
        return cls(*map(torch.from_numpy, arrays))

    def to(self, device: torch.device | str) -> Self:
        """The same batch on a device."""
        return type(self)(*(tensor.to(device, non_blocking=True) for tensor in self))
