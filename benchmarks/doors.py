"""The same work through each interface: some messages about one file, or a search of many."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import httpx2
from playwright.sync_api import Page, expect

from benchmarks.timing import OVERFLY, output_of
from overfly import Agent

_PATIENCE_S = 600


class Command:
    """A whole process each time."""

    def talk(self, image: Path, messages: Sequence[str]) -> None:
        argv = [OVERFLY, "chat", image, "--modality", "sar", "--json"]
        subprocess.run(argv, input="\n".join(messages), text=True, capture_output=True, check=True)

    def search(self, images: Sequence[Path]) -> None:
        source = images[0] if len(images) == 1 else images[0].parent
        output = source.with_name("found.geojson")
        output_of([OVERFLY, "detect", source, "--modality", "sar", "-o", output])


class Python:
    """One `Agent`, kept."""

    def __init__(self) -> None:
        self._agent = Agent()

    def talk(self, image: Path, messages: Sequence[str]) -> None:
        conversation = self._agent.conversation(image, modality="sar")
        for message in messages:
            conversation.ask(message).to_json()

    def search(self, images: Sequence[Path]) -> None:
        for image in images:
            self._agent.detect(image, modality="sar").to_json()


class Http:
    """One client, uploads included."""

    def __init__(self, url: str) -> None:
        self._http = httpx2.Client(base_url=f"{url}/v1", timeout=_PATIENCE_S, trust_env=False)

    def talk(self, image: Path, messages: Sequence[str]) -> None:
        opened = f"/images/{self._post('/images', image).json()['id']}"
        for message in messages:
            events = self._http.post(f"{opened}/ask", json={"question": message}).text
            if '{"result":' not in events:
                raise SystemExit(f"No answer to {message!r}: {events[-500:]}")
        self._http.delete(opened)

    def search(self, images: Sequence[Path]) -> None:
        for image in images:
            self._post("/detect", image)

    def _post(self, route: str, image: Path) -> httpx2.Response:
        with image.open("rb") as file:
            form = {"modality": "sar"}
            return self._http.post(route, files={"image": file}, data=form).raise_for_status()


class Browser:
    """Chromium on the server's cores: from choosing the file until the last answer is drawn."""

    def __init__(self, page: Page, url: str) -> None:
        self._page, self._url = page, url

    def talk(self, image: Path, messages: Sequence[str]) -> None:
        self._open(image)
        for message in messages:
            self._page.fill("#message", message)
            self._page.press("#message", "Enter")
            self._settle()

    def search(self, images: Sequence[Path]) -> None:
        (image,) = images
        self._open(image)
        self._page.click("#suggestions [value=detect]")
        self._settle()

    def _open(self, image: Path) -> None:
        self._page.goto(self._url)
        self._page.set_input_files("#files", image)
        expect(self._page.locator(".turn")).to_have_count(1)
        self._settle()

    def _settle(self) -> None:
        self._page.wait_for_function(
            "() => !document.querySelector('.working')", timeout=1000 * _PATIENCE_S
        )
        self._page.evaluate("new Promise((f) => requestAnimationFrame(() => setTimeout(f)))")
