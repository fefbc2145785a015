"""The two models behind caption rewrites: one that writes, and one that compares with the image."""

import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from overfly.core.arrays import Pixels
from overfly.core.errors import SetupError

Messages = list[dict[str, str]]

_MAX_TOKENS = 64
_TEMPERATURE = 0.8
_TIMEOUT_S = 120
_RETRY_PAUSES_S = (1, 4, 16)


class Writer(Protocol):
    """A chat model."""

    def replies(self, messages: Messages, count: int, seed: int) -> list[str]:
        """Several sampled replies to one conversation."""


class LocalWriter:
    """Any chat model that transformers loads, from the hub or a folder."""

    def __init__(self, model: str) -> None:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        device = "cuda" if torch.cuda.is_available() else "cpu"
        dtype = "auto" if device == "cuda" or torch.cpu._is_avx512_bf16_supported() else "float32"
        with _loading(model):
            self._tokenizer = AutoTokenizer.from_pretrained(model)
            self._model = AutoModelForCausalLM.from_pretrained(model, dtype=dtype).to(device)

    def replies(self, messages: Messages, count: int, seed: int) -> list[str]:
        import torch

        prompt = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        ).to(self._model.device)
        torch.manual_seed(seed)
        written = self._model.generate(
            **prompt,
            do_sample=True,
            temperature=_TEMPERATURE,
            max_new_tokens=_MAX_TOKENS,
            num_return_sequences=count,
        )[:, prompt["input_ids"].shape[1] :]
        return self._tokenizer.batch_decode(written, skip_special_tokens=True)


class RemoteWriter:
    """Any OpenAI-compatible server. It is sent text only, and a key only if one is named."""

    def __init__(self, base_url: str, model: str, key_variable: str | None) -> None:
        self._url, self._model = f"{base_url.rstrip('/')}/chat/completions", model
        self._key = os.environ.get(key_variable, "").strip() if key_variable else None
        if key_variable and not self._key:
            raise SetupError(
                f"The environment variable {key_variable} is empty. Put the key in it."
            )

    def replies(self, messages: Messages, count: int, seed: int) -> list[str]:
        # One request each, since many servers do not take `n`.
        return [self._reply(messages, seed + index) for index in range(count)]

    def _reply(self, messages: Messages, seed: int) -> str:
        body = {"model": self._model, "messages": messages, "seed": seed}
        body |= {"temperature": _TEMPERATURE, "max_tokens": _MAX_TOKENS}
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self._url, json.dumps(body).encode(), headers)
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        try:
            return json.loads(_fetch(request))["choices"][0]["message"]["content"] or ""
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise SetupError(
                f"{self._url} gave no chat completion ({error}). Check the address, the model's "
                "name and the key, then build again: finished shards are kept."
            ) from error


def _fetch(request: urllib.request.Request, pauses_s: Sequence[float] = _RETRY_PAUSES_S) -> bytes:
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        if error.code not in (429, 502, 503, 504) or not pauses_s:
            raise
    time.sleep(pauses_s[0])
    return _fetch(request, pauses_s[1:])


class Matcher:
    """Any CLIP or SigLIP model that transformers loads."""

    def __init__(self, model: str) -> None:
        import torch
        from transformers import AutoModel, AutoProcessor

        with _loading(model):
            self._processor = AutoProcessor.from_pretrained(model)
            self._model = AutoModel.from_pretrained(model)
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    def similarities(self, pixels: Pixels, texts: Sequence[str]) -> list[float]:
        """The cosine between an image and each text."""
        import torch

        inputs = self._processor(
            text=list(texts),
            images=[pixels],
            padding="max_length",
            truncation=True,
            return_tensors="pt",
        )
        with torch.no_grad():
            output = self._model(**inputs.to(self._model.device))
        return torch.cosine_similarity(output.text_embeds, output.image_embeds).tolist()


@contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise SetupError(
            f"Cannot load {model!r} for the rewrites: it is not a folder, or could not be "
            "downloaded from huggingface.co. Check its spelling and your connection."
        ) from error
