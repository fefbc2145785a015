"""llama.cpp on the 8-bit base model: python llama_captions.py GGUF_FOLDER THREADS JOBS."""

import base64
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import gguf
from jobs import Writer, serve
from llama_cpp import Llama, mtmd_cpp
from llama_cpp.llama_chat_format import MTMDChatHandler

MODEL = "SmolVLM-256M-Instruct-Q8_0.gguf"


def one_tile_projector(folder: Path, scratch: Path) -> Path:
    """A copy that does not enlarge every image to 17 views."""
    path = Path(shutil.copy(folder / f"mmproj-{MODEL}", scratch))
    field = gguf.GGUFReader(path, "r+").fields["clip.vision.preproc_image_size"]
    field.parts[field.data[0]][0] = 512
    return path


def skip_the_tile() -> None:
    """llama.cpp cuts one tile even from a small image. Leave it only the global view to encode."""
    get_chunk = mtmd_cpp.mtmd_input_chunks_get
    mtmd_cpp.mtmd_input_chunks_get = lambda chunks, n: None if n == 1 else get_chunk(chunks, n)


def load(folder: Path, projector: Path, threads: int, flash: bool) -> Writer:
    model = Llama(
        str(folder / MODEL),
        chat_handler=MTMDChatHandler(str(projector), verbose=False),
        n_ctx=1024,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash,
        verbose=False,
    )
    # The chat's own tokens, any of which might end the response early.
    stops = dict.fromkeys([0, 1, 2, 49279], -1e9)

    def write(image: str, prompt: str, tokens: int) -> tuple[int, int]:
        url = "data:image/png;base64," + base64.b64encode(Path(image).read_bytes()).decode()
        content = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": prompt},
        ]
        usage = model.create_chat_completion(
            [{"role": "user", "content": content}],
            max_tokens=tokens,
            temperature=0,
            logit_bias=stops,
        )["usage"]
        return usage["prompt_tokens"], usage["completion_tokens"]

    return write


skip_the_tile()
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(sys.argv[1])
    loader = partial(load, folder, one_tile_projector(folder, Path(scratch)), int(sys.argv[2]))
    serve({"flash attention": partial(loader, True), "plain attention": partial(loader, False)})
