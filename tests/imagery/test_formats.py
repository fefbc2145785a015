import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint

from overfly.core.errors import InputError
from overfly.imagery import pictures
from overfly.imagery.scene import Scene
from overfly.imagery.sources import list_images

COLOUR = np.random.default_rng(1).integers(1, 255, (90, 130, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("striped.tif", {}),
        ("tiled.TIFF", {"tiled": True, "compress": "deflate"}),
        ("planes.tif", {"interleave": "band"}),
        ("big.tif", {"BIGTIFF": "YES"}),
        ("cog.tif", {"driver": "COG"}),
        ("lossless.jp2", {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}),
        ("frame.ntf", {"driver": "NITF", "ICORDS": "N"}),
        ("picture.png", {"driver": "PNG"}),
        ("picture.webp", {"driver": "WEBP", "lossless": True}),
        ("misnamed.jpg", {}),
        ("a name! with {marks} é.tif", {}),
    ],
)
def test_every_format_gives_the_same_pixels_and_place(save, name, profile):
    scene = Scene.open(save(COLOUR, name, **profile))
    assert np.array_equal(scene.read()[0], COLOUR)
    assert scene.place.to_lonlat([[0, 0]])[0] == pytest.approx((3, 51.4512), abs=1e-3)
    assert scene.resolution_m == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize(
    "source",
    [
        COLOUR,
        np.moveaxis(COLOUR, -1, 0),
        COLOUR.astype(int),
        COLOUR / 255,
        COLOUR.astype(">u2") * np.uint16(257),
        Image.fromarray(COLOUR),
        Image.fromarray(COLOUR).convert("RGBA"),
        Image.fromarray(COLOUR).convert("CMYK"),
    ],
)
def test_arrays_and_pil_images(source):
    scene = Scene.open(source, "opt")
    assert np.array_equal(scene.read()[0], COLOUR)
    assert (scene.place, scene.resolution_m, scene.path) == (None, None, None)


def test_pixels_that_were_read_belong_to_the_caller():
    scene = Scene.open(COLOUR.copy(), "opt")
    scene.read()[0][:] = 0
    assert np.array_equal(scene.read()[0], COLOUR)


def test_sixteen_bit_colour_png_keeps_its_low_byte(save):
    path = save(COLOUR.astype(np.uint16) + 7000, "deep.png", driver="PNG", crs=None, transform=None)
    assert np.corrcoef(Scene.open(path, "opt").read()[0].ravel(), COLOUR.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_palette_becomes_its_colours(tmp_path, suffix):
    indexed = Image.fromarray(COLOUR).quantize(16)
    indexed.save(tmp_path / f"map.{suffix}")
    assert np.array_equal(
        Scene.open(tmp_path / f"map.{suffix}", "opt").read()[0], indexed.convert("RGB")
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_turns_a_photo_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(COLOUR).save(tmp_path / "turned.png", exif=exif)
    # A GIS program leaves its statistics beside any picture that it opens.
    (tmp_path / "turned.png.aux.xml").write_text("<PAMDataset><PAMRasterBand/></PAMDataset>")
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "turned.png"))
    assert np.array_equal(Scene.open(tmp_path / "turned.png").read()[0], upright)


def test_a_large_picture_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "_WHOLE_PIXELS", 100)
    Image.fromarray(COLOUR).save(tmp_path / "large.png")
    assert pictures.open_picture(tmp_path / "large.png", "PNG", "large.png") is None
    assert np.array_equal(Scene.open(tmp_path / "large.png").read()[0], COLOUR)


@given(st.tuples(*[st.integers(-60, 160)] * 2, *[st.integers(1, 150)] * 2))
def test_a_window_is_a_crop_padded_with_nodata(box):
    x, y, width, height = box
    pixels, valid = Scene.open(COLOUR, "opt").read((x, y, x + width, y + height))
    expected = np.asarray(Image.fromarray(COLOUR).crop((x, y, x + width, y + height)))
    assert np.array_equal(pixels, expected)
    assert np.array_equal(np.ones((height, width)) if valid is None else valid, expected.any(-1))


@pytest.mark.parametrize("reduction", [0.5, 1.7, 3, 5, 20])
def test_a_resampled_window_stays_in_place(save, reduction):
    values = np.full((1200, 5000), 40, np.uint8)
    values[500:700, 4200:4400] = 240
    size_px = (round(1000 / reduction), round(800 / reduction))
    pixels, _ = Scene.open(save(values), "opt").read((3900, 300, 4900, 1100), size_px)
    weights = pixels[..., 0] - 40.0
    rows, columns = np.indices(weights.shape) + 0.5
    assert np.average(columns, weights=weights) / size_px[0] == pytest.approx(0.4, abs=0.003)
    assert np.average(rows, weights=weights) / size_px[1] == pytest.approx(0.375, abs=0.003)


def test_threads_read_what_one_thread_reads(save, sea):
    scene = Scene.open(save(sea.astype(np.uint16), compress="deflate"), "sar")
    boxes = [(x, y, x + 200, y + 100) for x in range(0, 500, 25) for y in range(0, 200, 40)]
    with ThreadPoolExecutor(4) as pool:
        windows = list(pool.map(scene.read, boxes))
    whole, _ = scene.read()
    for (x1, y1, x2, y2), (pixels, _) in zip(boxes, windows, strict=True):
        assert np.array_equal(pixels, whole[y1:y2, x1:x2])


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_a_huge_sparse_scene_is_read_in_flat_memory(tmp_path, sea):
    path = tmp_path / "huge.tif"
    size = {"width": 40_000, "height": 40_000, "count": 1, "dtype": "uint16"}
    with rasterio.open(path, "w", tiled=True, sparse_ok=True, **size) as file:
        file.write(sea.astype(np.uint16) * 9, 1, window=((21_000, 21_300), (31_000, 31_700)))
    program = (
        "import sys; from overfly.imagery.scene import Scene; s = Scene.open(sys.argv[1]);"
        "pixels, _ = s.read((31_000, 21_000, 31_700, 21_300));"
        "peak_kb = open('/proc/self/status').read().split('VmHWM:')[1].split()[0];"
        "print(s.modality, s.declined, pixels[145, 420, 0], peak_kb)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    modality, declined, ship, peak_kb = output.split()
    assert (modality, declined) == ("sar", "None")
    assert int(ship) > 200
    assert int(peak_kb) < 600_000


@pytest.fixture
def product(save, sea, tmp_path):
    gcps = [
        GroundControlPoint(row, col, 3 + col / 7000, 51 - row / 11000)
        for row in (0, 150, 300)
        for col in (0, 350, 700)
    ]
    folder = "S1A_IW_GRDH_1SDV_20240101T060000.SAFE"
    for polarisation, values in (("vh", sea[::-1]), ("vv", sea)):
        name = f"{folder}/measurement/s1a-iw-grd-{polarisation}-20240101t060000-001.tiff"
        save(values.astype(np.uint16), name, gcps=gcps, crs="EPSG:4326")
    (tmp_path / folder / "manifest.safe").write_text("<xfdu/>")
    with zipfile.ZipFile(tmp_path / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (tmp_path / folder).rglob("*"):
            archive.write(path, path.relative_to(tmp_path))
    return tmp_path / folder


@pytest.mark.parametrize("entry", ["", "manifest.safe", "../download.zip"])
def test_sentinel1_product(product, sea, entry):
    scene, cross = Scene.open(product / entry), Scene.open(product / entry, bands="vh")
    assert scene.modality == "sar"
    assert "VV" in scene.bands.describe(scene.header)
    assert "VH" in cross.bands.describe(cross.header)
    assert np.array_equal(scene.read()[0], Scene.open(sea, "sar").read()[0])
    assert np.array_equal(cross.read()[0], scene.read()[0][::-1])
    assert scene.place.to_lonlat([[700, 110]])[0] == pytest.approx((3.1, 50.99))
    with pytest.raises(InputError, match="VV or VH"):
        Scene.open(product / entry, bands="HH")


def test_a_folder_lists_images_and_whole_products(product, tmp_path):
    (tmp_path / "day 2").mkdir()
    for name in ("day 2/B.JPG", "a.png", "a.pgw", "notes.txt", "._a.png", "other.zip"):
        (tmp_path / name).write_bytes(b"")
    names = [path.name for path in list_images([tmp_path, tmp_path / "a.png"])]
    assert sorted(names) == sorted([product.name, "download.zip", "a.png", "B.JPG"])
    assert list_images(["s3://bucket/a.tif"]) == ["s3://bucket/a.tif"]
