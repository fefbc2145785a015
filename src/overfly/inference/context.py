"""Key-value caches that remember what they hold, so that a shared opening is read only once."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from overfly.core.arrays import Floats, Ints
from overfly.engines.language import LanguageEngine, Pass

# A shorter match is only the chat's own opening: not worth another prompt's cache.
_WORTH_KEEPING_TOKENS = 8
# Attention needs memory for every pair of a new and an old position.
_PASS_TOKENS = 512


class Prompt(NamedTuple):
    """What the language model is to read."""

    # Token ids; where a visual token stands, a negative number that is its Sight's own.
    keys: Ints
    # The visual tokens, in the order in which they stand.
    visual: Floats | None = None


class Context:
    """One cache, for one caller at a time."""

    def __init__(self, engine: LanguageEngine) -> None:
        self._engine = engine
        self._cache = engine.new_cache()
        self._keys: Ints = np.empty(0, np.int64)

    def shared(self, prompt: Prompt) -> int:
        """How many of a prompt's first positions are held already."""
        length = min(len(prompt.keys), len(self._keys))
        return int(np.append(prompt.keys[:length] != self._keys[:length], True).argmax())

    def read(self, prompt: Prompt) -> tuple[Floats, Floats]:
        """Make a prompt all that is held. Give its last hidden state and the next logits."""
        kept = min(self.shared(prompt), len(prompt.keys) - 1)
        keys = prompt.keys[kept:]
        embeds = self._engine.embed(keys.clip(min=0))
        if prompt.visual is not None and (count := np.count_nonzero(keys < 0)):
            embeds[keys < 0] = prompt.visual[-count:]
        self._keys = self._keys[:kept]
        return self._append(keys, embeds)

    def extend(self, ids: Sequence[int]) -> Floats:
        """Read on, and give the next logits."""
        keys = np.array(ids, np.int64)
        return self._append(keys, self._engine.embed(keys))[1]

    def branch(self, branches: Sequence[Sequence[int]]) -> Floats:
        """The logits after each token of rival continuations, in one pass. None is kept."""
        ids = np.concatenate(branches)
        owners = np.repeat(np.arange(len(branches)), [len(branch) for branch in branches])
        depths = np.concatenate([np.arange(len(branch)) for branch in branches])
        step = Pass(
            self._engine.embed(ids),
            len(self._keys) + depths,
            np.arange(len(ids)),
            owners[:, None] == owners,
        )
        return self._engine.extend(self._cache, step)[1]

    def _append(self, keys: Ints, embeds: Floats) -> tuple[Floats, Floats]:
        positions = len(self._keys) + np.arange(len(keys))
        for start in range(0, len(keys), _PASS_TOKENS):
            part = slice(start, start + _PASS_TOKENS)
            step = Pass(embeds[part], positions[part], np.array([len(keys[part]) - 1]))
            hidden, logits = self._engine.extend(self._cache, step)
        self._keys = np.concatenate([self._keys, keys])
        return hidden[0], logits[0]


class Contexts:
    """The latest few contexts. One that is in use is out of the pool, so nobody waits for it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: list[Context] = []
        self._lock = threading.RLock()

    @contextmanager
    def borrow(self, engine: LanguageEngine, prompt: Prompt) -> Iterator[Context]:
        """The context that holds most of a prompt. After an error it is not used again."""
        context = self._take(prompt) or Context(engine)
        try:
            yield context
        except GeneratorExit:  # The reader stopped between two tokens, so the cache is whole.
            self._give_back(context)
            raise
        self._give_back(context)

    def _take(self, prompt: Prompt) -> Context | None:
        with self._lock:
            best = max(self._idle, key=lambda context: context.shared(prompt), default=None)
            if best is None:
                return None
            if best.shared(prompt) < _WORTH_KEEPING_TOKENS and len(self._idle) < self._size:
                return None
            self._idle.remove(best)
            return best

    def _give_back(self, context: Context) -> None:
        with self._lock:
            self._idle = [*self._idle, context][-self._size :]
