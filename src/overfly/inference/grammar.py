"""Which tokens may come next: any text, or only text that a Lark grammar accepts."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from overfly.core.arrays import Mask
from overfly.model.backbone import Backbone
from overfly.model.vocabulary import UNSPEAKABLE

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer


class Rule(Protocol):
    """Follows one response as it is written."""

    def allowed(self) -> Mask:
        """The tokens that may come next."""

    def take(self, token: int | None) -> list[int]:
        """Accept a token (None at the start), and then every token that leaves no choice."""


class Rules:
    """Makes rules for a backbone. It has the shape that llguidance asks of a tokenizer."""

    bos_token_id = None

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self.tokens = backbone.vocabulary.pieces
        self.eos_token_id = backbone.stop_id
        self._speakable = np.array([not piece.startswith(UNSPEAKABLE) for piece in self.tokens])
        self._speakable[backbone.stop_id] = True

    def __call__(self, text: str) -> list[int]:
        return self._backbone.vocabulary.encode(text)

    def rule(self, grammar: str | None) -> Rule:
        """A rule for one response. The grammar describes its text, without the chat's lead."""
        if grammar is None:
            return _AnyText(self._speakable)
        from llguidance import LLMatcher

        outer = f"start: {json.dumps(self._backbone.response_lead)} @response"
        grammars = [{"lark_grammar": outer}, {"name": "response", "lark_grammar": grammar}]
        matcher = LLMatcher(self._tokenizer, json.dumps({"grammars": grammars}), log_level=0)
        return _Grammatical(matcher, len(self.tokens), self.eos_token_id)

    @cached_property
    def _tokenizer(self) -> "LLTokenizer":
        from llguidance import LLTokenizer, TokenizerWrapper

        # Slices take longer to build than they would save on our short responses.
        return LLTokenizer(TokenizerWrapper(self), slices=[])


class _AnyText:
    def __init__(self, speakable: Mask) -> None:
        self._speakable = speakable

    def allowed(self) -> Mask:
        return self._speakable

    def take(self, token: int | None) -> list[int]:
        return [] if token is None else [token]


class _Grammatical:
    def __init__(self, matcher: "LLMatcher", size: int, stop_id: int) -> None:
        self._matcher, self._size, self._stop_id = matcher, size, stop_id

    def allowed(self) -> Mask:
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        return np.unpackbits(bits, count=self._size, bitorder="little").view(bool)

    def take(self, token: int | None) -> list[int]:
        taken = [] if token is None else [token]
        self._matcher.consume_tokens(taken)
        if token != self._stop_id:
            forced = self._matcher.compute_ff_tokens()
            self._matcher.consume_tokens(forced)
            taken += [*forced, self._stop_id] if self._matcher.is_stopped() else forced
        self._check()
        return taken

    def _check(self) -> None:
        if self._matcher.is_error():
            raise ValueError(f"The grammar cannot be followed: {self._matcher.get_error()}")
