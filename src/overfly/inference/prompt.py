"""A dialogue and its pictures, laid out for the language model and cut to fit."""

from collections.abc import Sequence

import numpy as np

from overfly.core.errors import InputError
from overfly.inference.context import Prompt
from overfly.inference.see import Sight
from overfly.model.backbone import Backbone, Chat

History = Sequence[tuple[str, str]]

# Text with more than this for each token of room is refused without being tokenized.
_MAX_CHARACTERS_PER_TOKEN = 16


def lay_out(
    backbone: Backbone,
    text: str,
    sights: Sequence[Sight] = (),
    history: History = (),
    reply_tokens: int = 0,
) -> Prompt:
    """The prompt for a response, without its oldest turns if they leave that no room."""
    limit = backbone.context_tokens - min(reply_tokens, backbone.context_tokens // 4)
    chat = _fitted(backbone, text, sights, history, limit)
    if not sights:
        return Prompt(chat.ids)
    stacks = [sight.tokens.reshape(-1, sight.tokens.shape[-1]) for sight in sights]
    serials = np.repeat([sight.serial for sight in sights], [len(stack) for stack in stacks])
    visual = chat.visual_rows >= 0
    keys = np.where(visual, -serials[chat.visual_rows], chat.ids)
    return Prompt(keys, np.concatenate(stacks)[chat.visual_rows[visual]])


def _fitted(
    backbone: Backbone, text: str, sights: Sequence[Sight], history: History, limit: int
) -> Chat:
    while True:
        characters = len(text) + sum(len(asked) + len(said) for asked, said in history)
        if characters <= limit * _MAX_CHARACTERS_PER_TOKEN:
            chat = backbone.chat([sight.grid for sight in sights], [*history, (text, None)])
            if len(chat.ids) <= limit:
                return chat
        if not history:
            raise InputError(
                f"The request is longer than the {limit:,} tokens that the model can read. "
                "Shorten the text, or give fewer images."
            )
        history = history[(len(history) + 1) // 2 :]
