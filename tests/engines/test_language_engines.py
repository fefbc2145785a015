import dataclasses
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tiny_base import write_changed_checkpoint, write_tiny_base

from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import SetupError
from overfly.engines import language
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour
from overfly.inference.context import Context
from overfly.inference.grammar import Rules
from overfly.inference.operations import Operations
from overfly.inference.prompt import lay_out
from overfly.model.graphs import export_graphs

OPTIONS = ["<|ref|>ship<|/ref|>", "a forest of pines", "a forest", "sea"]
PIXELS = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    config = write_tiny_base(tmp_path_factory.mktemp("base"))
    checkpoint = write_changed_checkpoint(config, tmp_path_factory.mktemp("checkpoint"))
    export_graphs(config, checkpoint.folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OVERFLY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield checkpoint


def relative_error(ours, truth):
    return np.linalg.norm(ours - truth) / np.linalg.norm(truth)


def next_logits(operations, prompt, sights):
    return Context(operations.engine).read(lay_out(operations.backbone, prompt, sights))[1]


def test_the_engines_agree_on_every_trained_part(tiny):
    results = []
    for name in ("onnx", "torch"):
        operations = Operations(tiny, name)
        sight = operations.see(Scene.open(PIXELS, "sar"), tiles=2)
        logits = next_logits(operations, "<|reasoning|>What is it?", [sight])
        special = list(operations.backbone.vocabulary.special_ids.values())
        poses = operations.fly(sight, "Go.", "<trajectory>", np.zeros(6), [10, 0, 1])
        heads = [*sight.scenes.values(), *sight.contents.values()]
        results.append([sight.tokens, np.array(heads), logits, logits[special], poses])
        assert list(sight.scenes) == ["sea", "harbor"]
    for ours, truth in zip(*results, strict=True):
        assert relative_error(ours, truth) < 0.04


def test_the_engines_agree_on_the_bundled_weights(tmp_path, monkeypatch):
    monkeypatch.delenv("OVERFLY_CACHE", raising=False)
    write_harbour(tmp_path / "harbour.tif")
    results = []
    for name in ("onnx", "torch"):
        operations = Operations(Checkpoint.open(), name)
        sight = operations.see(Scene.open(tmp_path / "harbour.tif", "sar"))
        logits = next_logits(operations, "Describe the image.", [sight])
        results.append((sight.tokens, np.exp(logits - np.logaddexp.reduce(logits))))
    (tokens, likely), (true_tokens, true_likely) = results
    assert relative_error(tokens, true_tokens) < 0.1
    assert np.abs(likely - true_likely).sum() / 2 < 0.1


@pytest.mark.parametrize("name", ["onnx", "torch"])
def test_cached_and_uncached_decoding_agree(tiny, name):
    operations = Operations(tiny, name)
    sight = operations.see(Scene.open(PIXELS, "ir"))
    # Long enough that the cache has to grow on the way.
    history = [("Where is it? " * 23, "At sea.")]
    operations.write("Something else?", [sight], history, max_tokens=3).text  # noqa: B018
    writing = operations.write("What is it?", [sight], history, max_tokens=16)
    assert writing.truncated and writing.prompt_tokens < 128 < writing.prompt_tokens + 16

    prompt = lay_out(operations.backbone, "What is it?", [sight], history)
    allowed = Rules(operations.backbone).rule(None).allowed()
    for done, token in enumerate(writing.ids):
        whole = prompt._replace(keys=np.array([*prompt.keys, *writing.ids[:done]]))
        _, logits = Context(operations.engine).read(whole)
        assert logits[token] == pytest.approx(logits[allowed].max(), abs=5e-3)


@pytest.mark.parametrize("name", ["onnx", "torch"])
def test_options_scored_in_one_pass_score_as_they_do_alone(tiny, name):
    operations = Operations(tiny, name)
    scores = []
    for option in OPTIONS:
        context = Context(operations.engine)
        _, logits = context.read(lay_out(operations.backbone, "Which?", []))
        scores.append(0.0)
        for token in operations.backbone.response_ids(option):
            scores[-1] += logits[token] - np.logaddexp.reduce(logits.astype(float))
            logits = context.extend([token])
    # So many that they take several passes.
    together = operations.choose("Which?", [], OPTIONS * 30) * 30
    alone = np.array(scores) - np.logaddexp.reduce(scores)
    np.testing.assert_allclose(np.log(together), np.tile(alone, 30), atol=0.02)


def test_new_adapters_are_not_served_from_the_cache(tiny, tmp_path):
    before = next_logits(Operations(tiny, "onnx"), "Hello", [])
    changed = write_changed_checkpoint(
        tiny.config.language, shutil.copytree(tiny.folder, tmp_path / "copy"), spread=0.2
    )
    after = next_logits(Operations(changed, "onnx"), "Hello", [])
    assert relative_error(after, before) > 0.2
    assert relative_error(after, next_logits(Operations(changed, "torch"), "Hello", [])) < 0.1


@pytest.mark.parametrize("part", ["adapters", "embeddings", "heads", "trajectory"])
def test_a_part_of_another_model_is_named(tiny, tmp_path, part):
    folder = shutil.copytree(tiny.folder, tmp_path / "copy")
    other = "heads" if part != "heads" else "embeddings"
    shutil.copy(folder / f"{other}.safetensors", folder / f"{part}.safetensors")
    operations = Operations(dataclasses.replace(tiny, folder=folder), "onnx")
    with pytest.raises(SetupError, match=f"{part}.safetensors does not fit"):
        sight = operations.see(Scene.open(PIXELS, "opt"))
        operations.fly(sight, "Go.", "<trajectory>", np.zeros(6), [10, 0, 1])


@pytest.mark.parametrize("graph", ["encoder", "decoder", "trajectory"])
def test_a_damaged_graph_is_named(tiny, tmp_path, graph):
    path = shutil.copytree(tiny.folder, tmp_path / "copy") / f"{graph}.onnx"
    path.write_bytes(path.read_bytes()[:1500])
    operations = Operations(dataclasses.replace(tiny, folder=path.parent), "onnx")
    with pytest.raises(SetupError, match=f"{graph}.onnx"):
        sight = operations.see(Scene.open(PIXELS, "opt"))
        operations.fly(sight, "Go.", "<trajectory>", np.zeros(6), [10, 0, 1])


def test_a_checkpoint_that_needs_torch_says_what_to_install(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(language, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"\[train\]"):
        Operations(dataclasses.replace(tiny, folder=tmp_path)).write("Hello")


def test_two_first_uses_at_once_agree_and_need_no_torch(tiny, tmp_path):
    tiny.save_config()
    script = (
        "import sys\n"
        "from overfly.core.checkpoint import Checkpoint\n"
        "from overfly.inference.operations import Operations\n"
        "operations = Operations(Checkpoint.open(sys.argv[1]), 'onnx')\n"
        "print(ascii(operations.write('Hello', max_tokens=5).text))\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, tiny.folder]
    environment = os.environ | {"OVERFLY_CACHE": str(tmp_path)}
    runs = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert first == second != b""

    (data,) = tmp_path.glob("graphs/*/*.data")
    data.write_bytes(data.read_bytes()[:1000])
    assert subprocess.check_output(command, env=environment) == first
