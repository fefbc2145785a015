"""Safe by default: keys, other sites, named files, limits, and clients that leave."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx2
import openai
import pytest
from serving import asking, serving, wait_until

from overfly import InputError
from overfly.server.settings import Settings

VRT = """<VRTDataset rasterXSize="64" rasterYSize="64"><VRTRasterBand dataType="UInt16" band="1">
<SimpleSource><SourceFilename>{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(host):
    with pytest.raises(InputError, match="needs an API key"):
        Settings(host=host)
    assert Settings(host=host, api_key="secret").host == host


def test_the_key_guards_page_and_api_alike(agent):
    with serving(agent, api_key="s3:cret") as server:
        for path in ("/", "/web/main.js", "/docs", "/v1/models", "/v1/folder"):
            assert server.http.get(path).status_code == 401
            assert server.http.get(path, auth=("anyone", "wrong")).status_code == 401
            assert server.http.get(path, auth=("anyone", "s3:cret")).status_code == 200
        assert server.http.get("/health").status_code == 200
        assert openai.OpenAI(base_url=f"{server.url}/v1", api_key="s3:cret").models.list().data
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="wrong").models.list()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_site_is_refused(server, headers):
    for method, path in (("POST", "/v1/images/demo"), ("GET", "/v1/folder")):
        response = server.http.request(method, path, headers=headers)
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


def test_another_site_may_link_to_the_page_but_not_frame_it(server):
    response = server.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_an_upload_cannot_name_another_file(server, harbour, bait, tmp_path):
    for source in (harbour, f"/vsicurl/{bait}"):
        (tmp_path / "scene.tif").write_text(VRT.format(source))
        response = server.task("detect", tmp_path / "scene.tif", modality="sar")
        assert response.status_code == 400
        assert "scene.tif is not an image" in response.text
        overviews = (
            f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{source}</MDI></Metadata>'
        )
        (tmp_path / "harbour.tif.aux.xml").write_text(f"<PAMDataset>{overviews}</PAMDataset>")
        assert "names another file" in server.task("images", harbour, *tmp_path.glob("*.xml")).text


def test_only_listed_images_open_from_the_folder(server, harbour, chips):
    assert "harbour.tif" in server.http.get("/v1/folder").json()["names"]
    opened = server.http.post("/v1/folder", json={"name": "harbour.tif"}).json()
    server.http.delete(f"/v1/images/{opened['id']}").raise_for_status()
    assert harbour.is_file()
    for name in (str(chips[0]), os.path.relpath(chips[0], harbour.parent), str(harbour)):
        assert server.http.post("/v1/folder", json={"name": name}).status_code == 404


def test_a_file_name_is_only_ever_shown(server, chips):
    before = server.stored()
    files = {"image": ("../../<b>north.tif", chips[0].read_bytes())}
    assert server.http.post("/v1/images", files=files).json()["image"] == "<b>north.tif"
    assert [path.name for path in server.stored() - before] == ["image.tif"]


def test_uploads_go_when_closed_or_idle_and_with_the_server(agent, chips):
    with serving(agent) as server:
        closed, idle = map(server.open, chips)
        assert server.http.get("/v1/images").status_code == 405
        assert server.service.scratch.stat().st_mode & 0o077 == 0
        server.http.delete(closed)
        server.service.sweep()
        assert (server.http.get(closed).status_code, len(server.stored())) == (404, 1)
        server.service.desks.idle_s = 0
        server.service.sweep()
        assert (server.http.get(idle).status_code, server.stored()) == (404, set())
        server.open(chips[0])
    assert not server.service.scratch.exists()


def test_limits_on_one_upload_and_on_all(agent, chips, harbour):
    with serving(agent, max_upload_mb=1) as server:
        response = server.task("detect", harbour)
        assert (response.status_code, "over 1 MB" in response.text) == (413, True)
        undeclared = server.http.post("/v1/chat/completions", content=iter([b" " * 600_000] * 2))
        assert undeclared.status_code == 413
        statuses = [server.task("images", chips[0]).status_code for _ in range(9)]
        assert statuses == [200] * 8 + [429]
        assert len(server.stored()) == 8


def test_a_full_queue_answers_429_while_health_answers(agent, chips, gate):
    with serving(agent, queue=3) as server, ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(server.task, "detect", chips[0], modality="sar") for _ in range(3)]
        wait_until(lambda: server.jobs() == 3)
        refused = server.task("detect", chips[0])
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
        gate.open()
        assert [request.result().status_code for request in waiting] == [200] * 3
        assert server.task("detect", chips[0]).status_code == 200


@pytest.mark.parametrize("door", ["form", "chat", "stream"])
def test_a_client_that_leaves_frees_its_work(server, wide, gate, door):
    chat = {"messages": [asking("How many ships?", wide)], "stream": door == "stream"}
    form = {"files": {"image": wide.read_bytes()}, "data": {"modality": "sar"}}
    path, body = ("detect", form) if door == "form" else ("chat/completions", {"json": chat})
    before = server.stored()
    request = server.http.build_request("POST", f"/v1/{path}", **body)
    with closing(HTTPConnection(request.url.host, request.url.port)) as connection:
        connection.request("POST", request.url.path, request.read(), request.headers)
        gate.permits.release()
        wait_until(lambda: gate.windows == 1)
        assert server.jobs() == 1
    wait_until(lambda: gate.permits.release() or server.jobs() == 0)
    assert gate.windows < 20
    assert server.stored() <= before


def test_the_command_serves_on_loopback_and_leaves_nothing(tmp_path, chips):
    serve = [sys.executable, "-m", "overfly", "serve", "--port"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "OVERFLY_API_KEY": ""}
    with ExitStack() as stack:
        process = subprocess.Popen(
            [*serve, "0"], stderr=subprocess.PIPE, text=True, env=environment
        )
        stack.enter_context(process)
        stack.callback(process.terminate)
        url, port = re.search(r"(http://127\.0\.0\.1:(\d+)),", process.stderr.readline()).groups()
        files = {"image": chips[0].read_bytes()}
        httpx2.post(f"{url}/v1/images", files=files, timeout=60).raise_for_status()
        assert list(tmp_path.rglob("image*"))
        second = subprocess.run([*serve, port], capture_output=True, text=True, check=False)
        assert (second.returncode, "Choose another --port" in second.stderr) == (2, True)
    assert not list(tmp_path.rglob("image*"))
