"""`choose`: the probability of each of several whole responses."""

from collections.abc import Iterator, Sequence

import numpy as np

from overfly.core.arrays import Floats
from overfly.inference.context import Context, Prompt

# Each token of a batch has a row of logits as long as the vocabulary.
_BATCH_TOKENS = 256


def score(context: Context, prompt: Prompt, options: Sequence[list[int]]) -> Floats:
    """Probabilities that sum to 1, for options given as token ids that end with the stop token."""
    _, logits = context.read(prompt)
    scores = _log_softmax(logits)[[option[0] for option in options]].astype(float)
    for batch in _batches(options):
        following = _log_softmax(context.branch([options[index][:-1] for index in batch]))
        targets = np.concatenate([options[index][1:] for index in batch])
        owners = np.repeat(batch, [len(options[index]) - 1 for index in batch])
        np.add.at(scores, owners, following[np.arange(len(targets)), targets])
    return np.exp(_log_softmax(scores))


def _batches(options: Sequence[list[int]]) -> Iterator[list[int]]:
    batch: list[int] = []
    tokens = 0
    for index, option in enumerate(options):
        if len(option) > 1:
            batch.append(index)
            tokens += len(option) - 1
        if batch and (tokens >= _BATCH_TOKENS or index == len(options) - 1):
            yield batch
            batch, tokens = [], 0


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
