"""A real server on a loopback port, and the plainest client for it."""

import base64
import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx2
import uvicorn

from overfly.server.app import create_app
from overfly.server.settings import Settings


class Server:
    def __init__(self, url, service, http):
        self.url, self.service, self.http = url, service, http

    def task(self, name, *paths, **fields):
        files = [("image", (path.name, path.read_bytes())) for path in paths]
        return self.http.post(f"/v1/{name}", files=files, data=fields)

    def open(self, path):
        """The URL of an image that stays open."""
        return f"/v1/images/{self.task('images', path).raise_for_status().json()['id']}"

    def events(self, path, **body):
        lines = self.http.post(path, json=body).raise_for_status().text.split("\n\n")
        assert lines[-2:] == ["data: [DONE]", ""]
        return [json.loads(line.removeprefix("data: ")) for line in lines[:-2]]

    def stored(self):
        return {path for path in self.service.scratch.rglob("*") if path.is_file()}

    def jobs(self):
        return self.http.get("/health").json()["jobs"]


@contextmanager
def serving(agent, **settings):
    app = create_app(agent, Settings(**settings))
    runner = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=runner.run, args=[[listener]])
        thread.start()
        try:
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield Server(url, app.state.service, http)
        finally:
            runner.should_exit = True
            thread.join()


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "It never came to pass."
        time.sleep(0.02)


def image_part(path):
    url = f"data:image/tiff;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def asking(text, *paths):
    return {"role": "user", "content": [{"type": "text", "text": text}, *map(image_part, paths)]}
