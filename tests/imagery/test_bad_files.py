import functools
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image

from overfly.core.errors import InputError
from overfly.imagery.scene import Scene
from overfly.imagery.sources import list_images


def vrt(target):
    return (
        '<VRTDataset rasterXSize="350" rasterYSize="150"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{target}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("a.tif", {}),
        ("a.tif", {"tiled": True, "compress": "lzw"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
        ("a.ntf", {"driver": "NITF", "ICORDS": "N"}),
        ("placed.jpg", {"driver": "JPEG"}),
        ("placed.png", {"driver": "PNG"}),
        *[(f"a.{suffix}", None) for suffix in ("jpg", "png", "webp", "bmp")],
    ],
)
@pytest.mark.parametrize("kept", [0.001, 0.6])
def test_a_truncated_file_is_refused(save, sea, tmp_path, name, profile, kept):
    path = tmp_path / name
    if profile is None:
        Image.fromarray(sea).save(path)
    else:
        save(sea, name, **profile)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept) + 16])
    with pytest.raises(InputError, match="truncated"):
        Scene.open(path)


def test_a_large_truncated_file_is_refused_on_opening(save, sea):
    path = save(np.tile(sea, (8, 4)))
    path.write_bytes(path.read_bytes()[:-50_000])
    with pytest.raises(InputError, match="truncated"):
        Scene.open(path, "sar")


@pytest.mark.parametrize("content", [b"", b"hello", b"%PDF-1.7", vrt("other.tif").encode()])
def test_what_is_not_an_image_is_refused(tmp_path, content):
    (tmp_path / "a.tif").write_bytes(content)
    with pytest.raises(InputError, match="not an image"):
        Scene.open(tmp_path / "a.tif")


def test_missing_files_and_empty_folders(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Scene.open(tmp_path / "absent.tif")
    with pytest.raises(InputError, match="is a folder"):
        Scene.open(tmp_path)
    with pytest.raises(InputError, match="holds no images"):
        list_images([tmp_path])


@pytest.mark.parametrize("source", [np.zeros(5), np.zeros((0, 5)), np.array([["a"]]), 7, None])
def test_what_is_not_an_array_of_pixels_is_refused(source):
    with pytest.raises(InputError):
        Scene.open(source)


@pytest.mark.parametrize(("side_px", "count"), [(200_000, 1), (16, 600)])
def test_limits(tmp_path, side_px, count):
    size = {"width": side_px, "height": side_px, "count": count, "dtype": "uint8"}
    blocks = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", interleave="band", **size, **blocks).close()
    with pytest.raises(InputError, match="the limit is"):
        Scene.open(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", [".ovr", ".msk", ".OVR"])
def test_a_sidecar_cannot_name_another_file(save, sea, suffix):
    path = save(sea)
    Path(f"{path}{suffix}").write_text(vrt(save(sea, "private.tif")))
    with pytest.raises(InputError, match="not a TIFF"):
        Scene.open(path)


@pytest.mark.parametrize("inside", [True, False])
def test_metadata_cannot_name_another_file(save, sea, inside):
    path, private = save(sea), save(sea[::2, ::2], "private.tif")
    if inside:
        with rasterio.open(path, "r+") as file:
            file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(private))
    else:
        Path(f"{path}.aux.xml").write_text(
            '<PAMDataset><Metadata domain="OVERVIEWS">'
            f'<MDI key="OVERVIEW_FILE">{private}</MDI></Metadata></PAMDataset>'
        )
    with pytest.raises(InputError, match="names another file"):
        Scene.open(path)


def test_plain_external_overviews_are_used(save):
    path = save(np.full((512, 512), 90, np.uint8))
    save(np.full((64, 64), 200, np.uint8), f"{path.name}.ovr")
    assert Scene.open(path, "opt").read(None, (16, 16))[0].min() == 200


def test_only_a_string_is_taken_for_a_url(save, sea, tmp_path, monkeypatch):
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            content = (tmp_path / "scene.tif").read_bytes()
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            part = content[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Length", len(part))
            self.send_header(
                "Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}"
            )
            self.end_headers()
            self.wfile.write(part)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    save(sea)
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/scene.tif"
        for local in (Path(url), f"/vsicurl/{url}"):
            with pytest.raises(InputError, match="does not exist"):
                Scene.open(local)
        assert not asked
        assert np.array_equal(Scene.open(url, "opt").read()[0][..., 0], sea)
        server.shutdown()
    assert set(asked) == {"/scene.tif"}
