"""The paper's special tokens, and the spans that they enclose."""

import re
from typing import Literal

NAVIGATION = "<|navigation|>"
DECISION = "<|decision|>"
DECOMPOSITION = "<|decomposition|>"
REASONING = "<|reasoning|>"
TRAJECTORY = "<trajectory>"

Tag = Literal["ref", "det", "rel", "pos", "pose"]
TAGS: tuple[Tag, ...] = ("ref", "det", "rel", "pos", "pose")

# The order is that of the trained embeddings in a checkpoint.
SPECIAL_TOKENS = (
    NAVIGATION,
    DECISION,
    DECOMPOSITION,
    REASONING,
    TRAJECTORY,
    *(token for tag in TAGS for token in (f"<|{tag}|>", f"<|/{tag}|>")),
)

# Ours, and those of the backbones' chat templates.
_ANY_TOKEN = re.compile(r"<(?:[|\uff5c][^<>]*[|\uff5c]|\w+)>")


def wrap(tag: Tag, text: str) -> str:
    """Enclose text in a pair of tokens."""
    return f"<|{tag}|>{text}<|/{tag}|>"


def span_pattern(tag: Tag) -> str:
    """A regular expression for one span, whose only group is its content."""
    return rf"<\|{tag}\|>([^<]*)<\|/{tag}\|>"


def spans(tag: Tag, text: str) -> list[str]:
    """The content of each closed span of one kind."""
    return [content.strip() for content in re.findall(span_pattern(tag), text)]


def without_tags(text: str) -> str:
    """A response without the tokens that enclose its spans."""
    return re.sub(rf"<\|/?({'|'.join(TAGS)})\|>", "", text)


def plain(text: str) -> str:
    """A user's words on one line, with nothing that a tokenizer would read as a special token."""
    count = 1
    while count:
        text, count = _ANY_TOKEN.subn(lambda match: f" {match[0][1:-1].strip('|/')} ", text)
    return " ".join(text.split())
