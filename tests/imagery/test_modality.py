import io

import numpy as np
import pytest
from PIL import Image

from overfly.datasets.sources import Source, read_source
from overfly.imagery import texture
from overfly.imagery.scene import Scene

# Written apart from the packaged palettes, as another maker's would be.
IRON = [(0, 0, 0), (30, 0, 120), (150, 0, 155), (230, 70, 20), (255, 170, 0), (255, 255, 220)]
RAINBOW = [(0, 0, 200), (0, 230, 255), (40, 255, 60), (255, 250, 0), (230, 0, 0)]


def as_jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=88)
    return Image.open(file)


def val_images(data, name, count=20):
    records = read_source(Source(name=name, path=data / name, modality="opt"))
    paths = [record.image for record in records if record.split == "val"]
    return [np.asarray(Image.open(path).convert("L")) for path in paths[:: -(-len(paths) // count)]]


@pytest.mark.parametrize(
    ("options", "modality"),
    [
        ({"tags": {"TIFFTAG_IMAGEDESCRIPTION": "ICEYE-X7 GRD"}}, "sar"),
        ({"tags": {"PLATFORM": "WorldView-3"}}, "opt"),
        ({"tags": {"UNITS": "Kelvin"}}, "ir"),
        ({"names": ["Gamma0_HH"]}, "sar"),
        ({"names": ["Pan"]}, "opt"),
        ({"names": ["LWIR"]}, "ir"),
        ({"name": "LC09_L1TP_001062_20220101_02_T1_B10.TIF"}, "ir"),
        ({"name": "a.ntf", "driver": "NITF", "ICORDS": "N", "ICAT": "IR"}, "ir"),
    ],
)
def test_metadata_comes_first(save, sea, options, modality):
    scene = Scene.open(save(sea, **options))
    assert scene.modality == modality
    assert "texture" not in scene.recognition.reason


@pytest.mark.parametrize("name", ["sar_mission_3.jpg", "thermal_springs.jpg"])
def test_a_users_file_name_is_no_evidence(tmp_path, name):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)).save(
        tmp_path / name
    )
    assert Scene.open(tmp_path / name).modality == "opt"


@pytest.mark.parametrize("stops", [IRON, RAINBOW])
def test_false_colour_is_infrared_and_comes_back_as_grey(stops):
    rows, columns = np.indices((200, 300))
    heat = 0.45 + 0.25 * np.sin(rows / 23) + 0.15 * np.cos(columns / 17)
    heat[90:102, 140:148] = 1
    at = np.linspace(0, 1, len(stops))
    painted = np.dstack([np.interp(heat, at, band) for band in zip(*stops, strict=True)])
    scene = Scene.open(as_jpeg(painted.astype(np.uint8)))
    pixels, _ = scene.read()
    assert scene.modality == "ir"
    assert np.ptp(pixels, axis=-1).max() == 0
    assert np.corrcoef(pixels[..., 0].ravel(), heat.ravel())[0, 1] > 0.97
    assert pixels[96, 144, 0] > np.percentile(pixels, 98)


def test_doubt_is_declined_until_the_modality_is_given(sea, monkeypatch):
    monkeypatch.setattr(texture, "logits", lambda tiles: np.zeros(3))
    scene = Scene.open(sea)
    assert "--modality" in scene.declined
    assert Scene.open(scene, "opt").declined is None


@pytest.mark.parametrize(
    ("name", "modality", "convert"),
    [
        ("ssdd", "sar", as_jpeg),
        ("ssdd", "sar", lambda grey: grey.astype(np.uint16) * 97),
        ("ssdd", "sar", lambda grey: (grey / 255) ** 2),
        ("ssdd", "sar", lambda grey: 20 * np.log10(grey / 255 + 1e-3)),
        ("hit-uav", "ir", as_jpeg),
        ("hit-uav", "ir", lambda grey: 255 - grey),
        ("isdd", "ir", as_jpeg),
        ("vhr10", "opt", as_jpeg),
        ("ucm", "opt", lambda grey: grey.astype(np.uint16) * 7 + 130),
    ],
)
def test_grey_images_by_their_texture(data, name, modality, convert):
    scenes = [Scene.open(convert(grey)) for grey in val_images(data, name)]
    assert np.mean([s.modality == modality and not s.declined for s in scenes]) >= 0.9


def test_the_numpy_network_is_the_trained_one(sea, monkeypatch):
    training = pytest.importorskip("overfly.training.modality")
    group = np.stack([sea[part] for part in texture.tile_slices(sea.shape)[7:11]])
    schedule = training.Schedule(steps=3, batch=2, lr=0.01)
    network = training.train(np.stack([group, 255 - group]), np.array([0, 1]), schedule)
    monkeypatch.setattr(texture, "_weights", network.arrays)
    expected = network(training.torch.from_numpy(group[None]))[0].detach().numpy()
    assert texture.logits(group) == pytest.approx(expected, abs=0.003)
