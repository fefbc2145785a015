"""Bands, nodata and the stretch."""

import numpy as np
import pytest

from overfly.core.errors import InputError
from overfly.imagery.radiometry import Stretch
from overfly.imagery.scene import Scene

SENTINEL2 = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B10 B11 B12"


def red_square(count, red, dtype=np.uint16):
    values = np.random.default_rng(0).integers(40, 60, (64, 64, count)).astype(dtype)
    values[20:40, 20:40, red - 1] = 250
    return values


@pytest.mark.parametrize(
    ("count", "red", "options"),
    [
        (3, 1, {}),
        (4, 3, {}),
        (4, 1, {"colours": ("red", "green", "blue", "alpha")}),
        (3, 3, {"colours": ("blue", "green", "red")}),
        (4, 2, {"names": ("NIR", "Red", "Green", "Blue")}),
        (5, 4, {"names": ("Red edge", "Blue", "Green", "Red", "NIR")}),
        (4, 3, {"names": ("Band 1", "Band 2", "Band 3", "Band 4")}),
        (4, 3, {"names": ("B2", "B3", "B4", "B8")}),
        (6, 3, {"names": [f"SR_B{n}" for n in "123457"]}),
        (7, 4, {"names": [f"SR_B{n}" for n in "1234567"]}),
        (6, 3, {}),
        (8, 5, {}),
        (13, 4, {}),
        (13, 10, {"names": SENTINEL2.split()[::-1]}),
    ],
)
def test_a_red_square_stays_red(save, count, red, options):
    red, green, blue = Scene.open(save(red_square(count, red), **options), "opt").read()[0][30, 30]
    assert red > 200 > 110 > max(green, blue)


@pytest.mark.parametrize("choice", ["8,4,3", " 8, 4 ,3", "8 4 3", [8, 4, 3], "B08,b4,B3"])
def test_bands_can_be_chosen(save, choice):
    scene = Scene.open(save(red_square(13, 8), names=SENTINEL2.split()), "opt", choice)
    assert scene.bands.describe(scene.header).startswith("8 (B08), 4 (B04), 3 (B03) of 13")
    assert scene.read()[0][30, 30].argmax() == 0


@pytest.mark.parametrize("choice", ["0", "4", "1,2", "-1", "nir", "", "1.5", "²"])
def test_wrong_bands_are_refused(choice):
    with pytest.raises(InputError, match="band"):
        Scene.open(red_square(3, 1), "opt", choice)


def test_dual_polarisation_takes_the_like_one(save, sea):
    scene = Scene.open(save(np.dstack([sea[::-1], sea]), names=("Sigma0_VH", "Sigma0_VV")))
    assert (scene.modality, scene.bands.indexes) == ("sar", (2,))


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: (a * 211).astype(np.uint16),
        lambda a: (a / 300) ** 2,
        lambda a: 20 * np.log10(a),
        lambda a: 20 * np.log10(a / 300),
        lambda a: (2000 * np.log10(a / 300)).round().astype(np.int16),
        lambda a: (a * np.exp(1j * a)).astype(np.complex64),
    ],
)
def test_sar_is_one_picture_in_every_scale(save, sea, convert):
    expected = Scene.open(sea, "sar").read()[0].astype(int)
    pixels, valid = Scene.open(save(convert(sea.astype(np.float32))), "sar").read()
    assert valid is None
    assert np.abs(pixels - expected).max() <= 1


def test_decibels_by_their_unit(save, sea):
    in_db = 20 * np.log10(sea.astype(np.float32)) + 120
    pixels, _ = Scene.open(save(in_db, names=("Sigma0_VV_db",))).read()
    assert np.abs(pixels.astype(int) - Scene.open(sea, "sar").read()[0]).max() <= 1


def test_power_with_noise_subtracted_is_not_decibels(sea):
    assert Stretch.fit((sea / 300) ** 2 - 0.012, "sar").curve == "logistic"


def test_sar_percentiles_land_where_the_weights_expect_them(sea):
    levels = Stretch.fit(sea, "sar")(sea)
    assert np.percentile(levels, (50, 99.5)) == pytest.approx((39, 186), abs=2)


@pytest.mark.parametrize("modality", ["opt", "ir"])
def test_a_narrow_sixteen_bit_range_fills_the_picture(modality):
    ramp = np.tile(np.linspace(7000, 7400, 400).astype(np.uint16), (50, 1))
    row = Scene.open(ramp, modality).read()[0][25, :, 0].astype(int)
    assert row[0] < 15
    assert row[-1] == 255
    assert len(set(row)) > 230
    assert (np.diff(row) >= 0).all()


@pytest.mark.parametrize("modality", ["opt", "sar", "ir"])
def test_a_square_on_a_flat_ground_shows(modality):
    values = np.full((900, 900), 1001, np.uint16)
    values[400:405, 400:405] = 9001
    pixels, _ = Scene.open(values, modality).read()
    assert pixels[402, 402, 0] > 200 > 50 > pixels[0, 0, 0]


@pytest.mark.parametrize("modality", ["sar", "opt"])
@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("uint8", 0), ("uint16", 0), ("uint16", 65535), ("float32", -9999), ("float32", np.nan)],
)
def test_a_wedge_is_nodata_whether_declared_or_not(save, sea, dtype, fill, repeats, modality):
    values = np.tile(sea.clip(0, 90), (repeats, repeats)).astype(dtype) * (
        1 if dtype == "uint8" else 7
    )
    rows, columns = np.indices(values.shape)
    wedge = columns < rows
    whole, _ = Scene.open(values, modality).read()
    values[wedge] = fill
    declared, undeclared = (
        Scene.open(save(values, f"{n}.tif", nodata=n), modality) for n in (fill, None)
    )
    for pixels, valid in (declared.read(), undeclared.read()):
        assert np.array_equal(valid, ~wedge)
        assert not pixels[wedge].any()
        assert np.abs(pixels.astype(int) - whole)[~wedge].mean() < 4
    assert np.array_equal(declared.read()[0], undeclared.read()[0])


@pytest.mark.parametrize("in_db", [False, True])
def test_the_zeros_of_dark_sea_are_data(sea, in_db):
    calm = np.clip(sea - np.linspace(60, 10, sea.shape[1]), 0, 255).astype(np.uint8)
    with np.errstate(divide="ignore"):
        scene = Scene.open(20 * np.log10(calm / 255) if in_db else calm, "sar")
    assert (calm == 0).mean() > 0.3
    assert scene.read()[1] is None


def test_a_saturated_ship_at_the_edge_is_data(sea):
    sea[:30, 100:160] = 255
    assert Scene.open(sea, "sar").read()[1] is None


def test_alpha_and_masked_arrays_hide_pixels(sea):
    hidden = np.zeros(sea.shape, bool)
    hidden[100:120, 100:200] = True
    with_alpha = np.dstack([sea, sea, sea, np.where(hidden, 0, 255).astype(np.uint8)])
    for source in (with_alpha, np.ma.array(sea.astype(np.uint16), mask=hidden)):
        assert np.array_equal(Scene.open(source, "opt").read()[1], ~hidden)


def test_nothing_to_see_is_declined(save):
    blank = np.zeros((64, 64), np.uint8)
    assert "every pixel is nodata" in Scene.open(save(blank, nodata=0), "opt").declined
    assert "the same value" in Scene.open(blank).declined
    assert Scene.open(blank, "sar").declined is None
