"""Dialogues packed into one batch, with every index worked out before the device sees them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from overfly.dialect.tokens import TRAJECTORY
from overfly.model.backbone import Backbone, Chat

# A GPU plans its attention anew for each shape.
_WIDTH_STEP = 32


class Batch(NamedTuple):
    """Short dialogues share a row. Attention does not cross a place where positions restart."""

    ids: Tensor
    position_ids: Tensor
    # As in `Chat`, but into all the dialogues' visual tokens, stacked in order.
    visual_rows: Tensor
    # Flat positions whose next token is labelled, and those tokens, dialogue after dialogue.
    label_positions: Tensor
    targets: Tensor
    # Flat position of the last `<trajectory>` in a response, for each dialogue that has one.
    trajectory_positions: Tensor

    @classmethod
    def of(cls, chats: Sequence[Chat], backbone: Backbone) -> Self:
        """Pack dialogues into rows that hold the longest."""
        lengths = [len(chat.ids) for chat in chats]
        width = -(-max(lengths) // _WIDTH_STEP) * _WIDTH_STEP
        starts = _first_fit(lengths, width)
        size = (max(starts) // width + 1) * width
        ids, positions = np.full(size, backbone.stop_id), np.zeros(size, np.int64)
        rows = np.full(size, -1)
        labels, flights, offset = [], [], 0
        trajectory_id = backbone.vocabulary.special_ids[TRAJECTORY]
        for chat, start in zip(chats, starts, strict=True):
            used = slice(start, start + len(chat.ids))
            ids[used], positions[used] = chat.ids, np.arange(len(chat.ids))
            rows[used] = np.where(chat.visual_rows < 0, -1, chat.visual_rows + offset)
            offset += chat.visual_count
            labels.append(start + np.flatnonzero(chat.labelled))
            flights.append(labels[-1][ids[labels[-1]] == trajectory_id][-1:])
        labelled = np.concatenate(labels)
        grids = (array.reshape(-1, width) for array in (ids, positions, rows))
        arrays = *grids, labelled - 1, ids[labelled], np.concatenate(flights)
        return cls(*map(torch.from_numpy, arrays))

    def to(self, device: torch.device | str, non_blocking: bool = True) -> Self:
        """The same batch on a device."""
        return type(self)(*(tensor.to(device, non_blocking=non_blocking) for tensor in self))


def _first_fit(lengths: Sequence[int], width: int) -> list[int]:
    """The flat start of each dialogue, placing the longest first."""
    starts, filled = [0] * len(lengths), np.zeros(len(lengths), int)
    for index in np.argsort(lengths, kind="stable")[::-1]:
        row = int(np.argmax(filled + lengths[index] <= width))
        starts[index] = int(row * width + filled[row])
        filled[row] += lengths[index]
    return starts
