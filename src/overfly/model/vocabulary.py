"""Text to token ids and back. Only the paper's tokens can be typed, never the chat's own."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from tokenizers import Tokenizer

# llguidance's mark for a token that no text can spell.
UNSPEAKABLE = b"\xff"


class Vocabulary:
    """A byte-level BPE tokenizer, and the ids that the paper's tokens take in it."""

    def __init__(self, tokenizer: Tokenizer, special_ids: Mapping[str, int], size: int) -> None:
        self.special_ids = dict(special_ids)
        self.size = size
        self._tokenizer = tokenizer
        # Without its added tokens, a tokenizer reads "<image>" in a question as plain text.
        self._plain = Tokenizer(tokenizer.model)
        self._plain.pre_tokenizer = tokenizer.pre_tokenizer
        if tokenizer.normalizer is not None:
            self._plain.normalizer = tokenizer.normalizer
        self._special = re.compile(f"({'|'.join(map(re.escape, special_ids))})")

    def encode(self, text: str) -> list[int]:
        """The ids of anyone's text."""
        ids = []
        for piece in self._special.split(text):
            ids += [self.special_ids[piece]] if piece in self.special_ids else self.spell(piece)
        return ids

    def spell(self, text: str) -> list[int]:
        """The ids of text in which not even the paper's tokens are special."""
        # Lone surrogates, from a terminal or from JSON, are not UTF-8.
        return self._plain.encode(text.encode(errors="replace").decode()).ids

    def knows(self, token: str) -> bool:
        """Whether the base model was trained with this token."""
        return self._tokenizer.token_to_id(token) is not None

    def decode(self, ids: Iterable[int]) -> str:
        """The text of ids, without the chat's control tokens."""
        pieces = (self.pieces[token] for token in ids)
        spoken = b"".join(piece for piece in pieces if not piece.startswith(UNSPEAKABLE))
        return spoken.decode(errors="replace")

    @cached_property
    def pieces(self) -> list[bytes]:
        """The bytes of every id. Control tokens and unused ids start with `UNSPEAKABLE`."""
        pieces = [b""] * self.size
        controls = self._tokenizer.get_added_tokens_decoder()
        alphabet = _byte_alphabet()
        for text, token in self._plain.get_vocab().items():
            if token not in controls:
                pieces[token] = text.translate(alphabet).encode("latin-1")
        for text, token in self.special_ids.items():
            pieces[token] = text.encode()
        return [piece or b"%b<[%d]>" % (UNSPEAKABLE, n) for n, piece in enumerate(pieces)]


def _byte_alphabet() -> dict[int, int]:
    """Byte-level BPE writes each unprintable byte as a character from U+0100 on."""
    unprintable = [*range(33), *range(127, 161), 173]
    return {256 + place: byte for place, byte in enumerate(unprintable)}
