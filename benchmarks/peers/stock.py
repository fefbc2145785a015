"""Stock transformers on the base model, with one view.

python stock.py BASE JOBS                          times captions
python stock.py BASE DTYPE IMAGE QUESTION TOKENS   answers once
"""

import sys
from functools import partial

import torch
from jobs import Writer, serve
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor


def load(base: str, dtype: str, attention: str = "sdpa") -> Writer:
    size = {"longest_edge": 512}
    processor = AutoProcessor.from_pretrained(base, do_image_splitting=False, size=size)
    model = AutoModelForImageTextToText.from_pretrained(
        base, dtype=getattr(torch, dtype), attn_implementation=attention
    )

    def write(image: str, prompt: str, tokens: int) -> tuple[int, int]:
        content = [{"type": "image"}, {"type": "text", "text": prompt}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = processor(text=text, images=[Image.open(image)], return_tensors="pt")
        ids = model.generate(**inputs, min_new_tokens=tokens, max_new_tokens=tokens)
        read = inputs["input_ids"].shape[1]
        return read, ids.shape[1] - read

    return write


if len(sys.argv) == 3:
    settings = [("bfloat16", "sdpa"), ("bfloat16", "eager"), ("float32", "sdpa")]
    serve({", ".join(setting): partial(load, sys.argv[1], *setting) for setting in settings})
else:
    base, dtype, image, question, tokens = sys.argv[1:]
    print(load(base, dtype)(image, question, int(tokens)))
