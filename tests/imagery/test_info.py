import json
import subprocess
import sys

import pytest

from overfly.imagery.scene import Scene
from overfly.tasks.info import info


def overfly(*arguments):
    command = [sys.executable, "-m", "overfly", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "modality", "resolution_m", "centre_lonlat", "has_nodata"),
    [
        ("utm_rgb_nodata.tif", "opt", 300, (-77.8, 24.6), True),
        ("cog_jpeg_ycbcr_3857.tif", "opt", 0.47, (128.7, 37.7), False),
        ("geostationary_goes.tif", "opt", 20_000, (-75, 0), True),
        ("rgba_pix4d_ortho.tif", "opt", 0.35, (115.2, -8.6), True),
        ("sar_s1_rtc_linear_nan.tif", "sar", 200, (-122.3, 47.4), True),
        ("sar_s1_grd_gcps.tiff", "sar", 200, (76.9, 10.2), True),
        ("s2_tci.jp2", "opt", 167, (-69.6, 48.3), True),
        ("thermal_landsat8_st_b10.TIF", "ir", 600, (-65.2, -2.9), True),
        ("sar_complex64_rotated.tif", "sar", 2.5, (4.35, 51.9), False),
        ("pan_uint16_ship.tif", "opt", 0.5, (4.39, 51.9), True),
        ("sar_s1_db_nodata.tif", "sar", 20, (4.5, 43.6), False),
        ("landsat7_6band.tif", "opt", 28.5, (-34.9, -8), False),
        ("palette_landcover.tif", "opt", 3000, (-66.3, 18.2), False),
        ("dji_rgb_nadir.JPG", "opt", 0.0173, (-92, 46.8), False),
        ("dji_thermal_h20t_palette.jpg", "ir", 0.082, (-79.8, 40.6), False),
    ],
)
def test_real_rasters(data, name, modality, resolution_m, centre_lonlat, has_nodata):
    scene = Scene.open(data / "rasters" / name)
    facts, (pixels, valid) = info(scene), scene.read(None, (200, 200))
    assert (facts.modality, facts.declined) == (modality, None)
    assert facts.resolution_m == pytest.approx(resolution_m, rel=0.03)
    assert facts.centre_lonlat == pytest.approx(centre_lonlat, abs=0.15)
    assert (valid is not None) == has_nodata
    assert pixels.std() > 10


@pytest.mark.parametrize(
    "name", ["south_up_4326_all_nodata.tif", "sar_s1_slc_cint16_blank.tiff", "rgba_uint16_bgr.tif"]
)
def test_real_rasters_with_nothing_to_see(data, name):
    assert "nothing to see" in str(info(Scene.open(data / "rasters" / name)))


def test_real_corners_across_the_antimeridian_and_off_the_earth(data):
    corners = info(Scene.open(data / "rasters/antimeridian_utm60.tif")).corners_lonlat
    assert [round(lon) for lon, _ in corners] == [178, -179, -179, 178]
    assert info(Scene.open(data / "rasters/geostationary_goes.tif")).corners_lonlat == [None] * 4


def test_the_command(save, sea):
    path = save(sea, names=["VV"])
    facts = json.loads(overfly("info", path, "--json").stdout)
    assert (facts["width_px"], facts["modality"], facts["bands"]) == (700, "sar", [1])
    shown = overfly("info", path, "--modality", "IR")
    assert not shown.stderr
    for fact in ("700 x 300 px", "ir (infrared), as given", "10 m per pixel", "UTM zone 31N"):
        assert fact in shown.stdout
    refused = overfly("info", path, "--bands", "2")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
