import json
import shutil
import threading
import tracemalloc
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from blobs import utm, write_tif
from PIL import Image

from overfly.core.errors import InputError, SetupError
from overfly.datasets import build as building
from overfly.datasets import rewrites, store
from overfly.datasets.build import BuildSettings, build
from overfly.datasets.pixels import read_pixels, view_pixels
from overfly.datasets.sample import Sample, View
from overfly.datasets.samples import MAKERS
from overfly.datasets.sources import Source
from overfly.datasets.store import Dataset
from overfly.imagery.scene import Scene

ROWS = "10 10 50 10 50 20 10 20 ship 0\n60 70 100 70 100 80 60 80 ship 0\n"


def ships(folder, count=6, **settings):
    rng = np.random.default_rng(0)
    for index in range(count):
        own = folder / ("test" if index == 0 else "train")
        own.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(1, 255, (128, 256), np.uint8)).save(own / f"{index}.png")
        (own / f"{index}.txt").write_text(ROWS)
    settings = {"samples": dict.fromkeys(MAKERS, 1), "scene": "ship"} | settings
    return Source(name="ships", path=folder, modality="sar", **settings)


def content(folder):
    return {path.name: path.read_bytes() for path in (folder / "shards").iterdir()}


def test_one_dataset_has_every_task_and_follows_its_seed(tmp_path):
    sources = [ships(tmp_path / "ships")]
    runs = {"a": {}, "b": {"workers": 2}, "c": {"seed": 1}}
    a, *_ = (
        build(sources, BuildSettings(output=tmp_path / name, routes=20, **options))
        for name, options in runs.items()
    )
    tasks = "detect caption classify vqa relate decompose plan decide dialogue route"
    assert {sample.task for sample in a.samples("train")} == set(tasks.split())
    assert {v.image.name for s in a.samples("test") for v in s.views} == {"0.png"}
    assert content(tmp_path / "a") == content(tmp_path / "b") != content(tmp_path / "c")
    stored, mixed = ([s.model_dump_json() for s in a.samples("train", k)] for k in (None, 3))
    assert stored != mixed and Counter(stored) == Counter(mixed)


def test_a_source_sorted_by_class_streams_mixed_from_first_to_last(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "RECORDS_PER_SHARD", 1)
    monkeypatch.setattr(store, "LINES_PER_PILE", 100)
    source = ships(tmp_path / "ships", samples={"classify-paper": 600})
    dataset = build([source], BuildSettings(output=tmp_path / "out"))
    first, again, other = (
        [sample.views[0].image.stem for sample in dataset.samples("train", seed)]
        for seed in (0, 0, 1)
    )
    assert first == again != other
    for start in range(0, 3000, 200):
        counts = Counter(first[start : start + 200])
        assert len(counts) == 5 and min(counts.values()) > 20


def test_a_stopped_build_goes_on_to_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "RECORDS_PER_SHARD", 2)
    made = []
    monkeypatch.setitem(MAKERS, "note", lambda record, rng: made.append(record) or ())
    sources = [ships(tmp_path / "ships", samples={"caption": 2.5, "note": 1})]
    build(sources, BuildSettings(output=tmp_path / "whole"))

    def interrupt(what, done, total):
        if what == "Making samples" and done >= 4:
            raise KeyboardInterrupt

    made.clear()
    with pytest.raises(KeyboardInterrupt):
        build(sources, BuildSettings(output=tmp_path / "broken"), interrupt)
    with pytest.raises(InputError, match="no finished dataset"):
        Dataset.open(tmp_path / "broken")
    build(sources, BuildSettings(output=tmp_path / "broken"))
    assert content(tmp_path / "broken") == content(tmp_path / "whole")
    assert len(made) == 6


def test_a_dataset_moves_with_its_images_and_renders_the_deep_ones(tmp_path):
    source = ships(tmp_path / "here/ships")
    power = np.random.default_rng(0).gamma(2, 300, (128, 256)).astype(np.uint16) + 1
    deep = write_tif(source.path / "train/deep.tif", power, utm(10))
    (source.path / "train/deep.txt").write_text(ROWS)
    expected = Scene.open(deep, "sar").read()[0]
    build([source], BuildSettings(output=tmp_path / "here/dataset"))
    shutil.move(tmp_path / "here", tmp_path / "there")
    moved = Dataset.open(tmp_path / "there/dataset")
    assert all(view.image.is_file() for sample in moved.samples() for view in sample.views)
    (rendered,) = [r.image for r in moved.records() if r.image.is_relative_to(moved.folder)]
    assert (read_pixels(rendered, "sar") == expected).all()
    view = View(image=rendered, modality="sar", crop_xyxy_px=(5, 0, 25, 10), turn=5)
    assert (view_pixels(view) == np.rot90(np.fliplr(expected[:10, 5:25]))).all()


def test_one_image_never_lands_in_two_splits(tmp_path):
    source = ships(tmp_path / "ships")
    shutil.copy(source.path / "test/0.png", source.path / "train/3.png")
    with pytest.raises(InputError, match=r"3.png \(train\) and .*0.png \(test\) are the same"):
        build([source], BuildSettings(output=tmp_path / "out"))
    dataset = build([source], BuildSettings(output=tmp_path / "out", drop_leaks=True))
    assert sorted(record.image.stem for record in dataset.records()) == list("01245")


def test_a_folder_in_use_and_a_misspelt_maker_are_refused(tmp_path):
    with pytest.raises(InputError, match="is in use"):
        build([ships(tmp_path / "ships")], BuildSettings(output=tmp_path / "ships"))
    with pytest.raises(InputError, match="'captoin' samples"):
        build(
            [ships(tmp_path / "ships", samples={"captoin": 1})],
            BuildSettings(output=tmp_path / "a"),
        )


def test_memory_does_not_grow_with_the_samples(tmp_path, monkeypatch):
    def make(record, rng):
        turns = [("Question?", str(rng.random()))]
        yield Sample(
            task="vqa", source="x", split="train", labelled_by="rule", mode="paper", turns=turns
        )

    monkeypatch.setitem(MAKERS, "quick", make)
    monkeypatch.setattr(store, "LINES_PER_PILE", 1000)
    peaks = []
    for times in (200, 4000):
        source = ships(tmp_path / "ships", samples={"quick": times})
        tracemalloc.start()
        dataset = build([source], BuildSettings(output=tmp_path / "out"))
        assert sum(1 for _ in dataset.samples(seed=0)) == 6 * times
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The parser caches a megabyte of strings. These lines alone would take four.
    assert peaks[1] - peaks[0] < 1.5e6


REWRITES = [
    "Two long, narrow vessels lie on dark water.",
    "Two slender boats sail far away.",
    "Three long ships lie on dark water.",
    "Two long ships pass a long bridge.",
    "Two round ships lie on dark water.",
]


@pytest.fixture
def chat_server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.headers["Authorization"], body))
            reply = {"choices": [{"message": {"content": REWRITES[body["seed"] % 5]}}]}
            self.send_response(200 if self.path == "/v1/chat/completions" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_rewrites_from_a_server_are_filtered_and_credited(tmp_path, chat_server, monkeypatch):
    class Matcher:
        def __init__(self, model):
            pass

        def similarities(self, pixels, texts):
            return [0.079 if "far" in text else 0.081 if "water" in text else 0.1 for text in texts]

    monkeypatch.setattr(rewrites, "Matcher", Matcher)
    monkeypatch.setenv("CHAT_KEY", "opensesame")
    source = ships(tmp_path / "ships", samples={"caption-paper": 1})
    (tmp_path / "said.jsonl").write_text('{"image": "ships/train/1.png", "caption": "A field."}')
    said = Source(name="said", path=tmp_path / "said.jsonl", modality="opt", split="train")

    def run(path):
        options = {
            "model": "llama",
            "benchmark": "said",
            "key_variable": "CHAT_KEY",
            "max_images": 2,
        }
        options["base_url"] = f"http://127.0.0.1:{chat_server.server_port}{path}"
        return build([source, said], BuildSettings(output=tmp_path / "out", rewrites=options))

    dataset = run("/v1/")
    left = sum((Counter(shard.rewrites) for shard in dataset.manifest.shards), Counter())
    assert list(left.values()) == [10, 10, 8, 6, 4, 2]
    by_model = [s.turns[0][1] for s in dataset.samples() if s.labelled_by == "model"]
    assert by_model == [REWRITES[0]] * 2
    key, body = chat_server.requests[0]
    assert key == "Bearer opensesame" and "two ships" in body["messages"][-1]["content"].lower()
    with pytest.raises(SetupError, match="404"):
        run("/elsewhere")
    assert Dataset.open(tmp_path / "out").count() == dataset.count()
