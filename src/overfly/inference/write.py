"""`write`: decoding, streamed as text."""

import codecs
from collections.abc import Callable, Generator, Iterator

import numpy as np

from overfly.core.arrays import Floats
from overfly.inference.context import Context, Prompt
from overfly.inference.grammar import Rule
from overfly.model.backbone import Backbone

Tokens = Generator[int, None, None]
Pick = Callable[[Floats], int]

# A loop is a run this long, and at least three periods long, that repeats itself exactly.
_LOOP_TOKENS = 48
_LOOP_REPEATS = 3


class Writing:
    """A response. Iterate over it for pieces of text as they come; `text` waits for them all."""

    def __init__(
        self, tokens: Tokens, backbone: Backbone, prompt_tokens: int, max_tokens: int
    ) -> None:
        self.prompt_tokens = prompt_tokens
        self.ids: list[int] = []
        self._pieces: list[str] = []
        self._truncated = False
        self._tokens = tokens
        self._stream = self._spell(backbone, max_tokens)

    def __iter__(self) -> Iterator[str]:
        for piece in self._stream:
            if piece := piece if self._pieces else piece.lstrip():
                self._pieces.append(piece)
                yield piece

    @property
    def text(self) -> str:
        """The whole response, with the paper's tokens in it."""
        self._finish()
        return "".join(self._pieces).rstrip()

    @property
    def truncated(self) -> bool:
        """Whether it was cut off, at the token limit or because it went round in a loop."""
        self._finish()
        return self._truncated

    @property
    def new_tokens(self) -> int:
        """How many tokens have been written so far."""
        return len(self.ids)

    def close(self) -> None:
        """Stop here. What was written stays, marked as truncated if there was more."""
        self._tokens.close()

    def _finish(self) -> None:
        for _ in self:
            pass

    def _spell(self, backbone: Backbone, max_tokens: int) -> Iterator[str]:
        # A token can end in the middle of a character.
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        self._truncated = True
        for token in self._tokens:
            if token == backbone.stop_id:
                self._truncated = False
                break
            self.ids.append(token)
            yield decoder.decode(backbone.vocabulary.pieces[token])
            if len(self.ids) >= max_tokens or loops(self.ids):
                break
        self._tokens.close()


def decode(context: Context, prompt: Prompt, rule: Rule, pick: Pick) -> Tokens:
    """Tokens for as long as they are asked for. Those that the rule forces share one pass."""
    opening = rule.take(None)
    yield from opening
    _, logits = context.read(prompt._replace(keys=np.r_[prompt.keys, np.array(opening, int)]))
    while True:
        taken = rule.take(pick(np.where(rule.allowed(), logits, -np.inf)))
        yield from taken
        logits = context.extend(taken)


def picker(temperature: float, seed: int | None) -> Pick:
    """Greedy at temperature 0; otherwise a sample, by the Gumbel-max trick."""
    if temperature <= 0:
        return lambda logits: int(logits.argmax())
    rng = np.random.default_rng(seed)
    return lambda logits: int((logits + temperature * rng.gumbel(size=len(logits))).argmax())


def loops(ids: list[int]) -> bool:
    """Whether the latest tokens only repeat themselves."""
    for period in range(1, len(ids) // _LOOP_REPEATS + 1):
        span = max(_LOOP_TOKENS, _LOOP_REPEATS * period)
        if (
            len(ids) >= span
            and ids[-1] == ids[-1 - period]
            and ids[-span:-period] == ids[period - span :]
        ):
            return True
    return False
