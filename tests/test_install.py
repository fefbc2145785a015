"""The wheel, in a clean environment outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", ROOT, folder=folder)
    run(sys.executable, "-m", "venv", "--without-pip", "env", folder=folder)
    (wheel,) = folder.glob("*.whl")
    options = "--only-binary", ":all:", "--no-compile"
    run(*pip, "--python", "env", "install", *options, wheel, folder=folder)
    return folder


def test_the_install_is_light(folder):
    files = [path for path in (folder / "env" / "lib").rglob("*") if path.is_file()]
    assert 100e6 < sum(path.stat().st_size for path in files) < 600e6
    assert not list(folder.glob("env/lib/*/site-packages/torch*"))


def test_the_demo_runs(folder):
    assert "simulated" in run("env/bin/overfly", "demo", folder=folder).lower()
    (layer,) = (folder / "overfly-demo").glob("*.geojson")
    assert len(json.loads(layer.read_text())["features"]) > 10


def test_training_names_the_extra(folder):
    command = "env/bin/overfly", "train", ROOT / "recipes" / "paper.yaml"
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "[train]" in done.stderr and "Traceback" not in done.stderr
