"""On the real base model, untuned, so that they hold whatever the bundled weights have learnt."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from overfly.core.checkpoint import Checkpoint
from overfly.core.config import CheckpointConfig
from overfly.core.errors import InputError, SetupError
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations
from overfly.inference.write import loops

COLOUR = "What colour is this image? Answer with one word."


@pytest.fixture(scope="module")
def operations(tmp_path_factory):
    return Operations(Checkpoint(tmp_path_factory.mktemp("untuned"), CheckpointConfig()), "onnx")


@pytest.fixture(scope="module")
def sights(operations):
    pixels = np.zeros((1500, 3000, 3), np.uint8)
    pixels[:, :1500, 0] = pixels[:, 1500:, 2] = 230
    scene = Scene.open(pixels, "opt")
    return [operations.see(scene, xyxy_px=(left, 0, left + 1500, 1500)) for left in (0, 1500)]


@pytest.fixture
def passes(operations, monkeypatch):
    """The length of each pass that the language model makes."""
    engine, lengths = operations.engine, []
    extend = engine.extend

    def counting(cache, step):
        lengths.append(len(step.embeds))
        return extend(cache, step)

    monkeypatch.setattr(engine, "extend", counting)
    return lengths


def test_each_sight_is_answered_from_its_own_region(operations, sights):
    red, blue = (operations.choose(COLOUR, [sight], ["Red.", "Blue."]) for sight in sights)
    assert red[0] > 0.9 and blue[1] > 0.9
    assert red.sum() == pytest.approx(1)


def test_a_second_image_is_not_mistaken_for_the_one_before(operations, sights, passes):
    for second in sights:
        operations.choose(COLOUR, [sights[0], second], ["Red.", "Blue."])
    assert 64 < passes[2] < 128


def test_a_follow_up_reads_only_what_is_new(operations, sights, passes):
    first = operations.write(COLOUR, sights[:1])
    assert "red" in first.text.lower() and not first.truncated
    passes.clear()
    second = operations.write("Is it dark?", sights[:1], [(COLOUR, first.text)], max_tokens=2)
    assert second.text and second.prompt_tokens > 90 and passes[0] < 16


def test_a_grammar_is_followed_and_its_forced_tokens_take_no_pass(operations, passes):
    grammar = (
        'start: "<|ref|>Żółw 船<|/ref|> is at <|det|>[[" /[0-9]/ "]]<|/det|>, and that is all."'
    )
    writing = operations.write("Where?", grammar=grammar)
    pieces = list(writing)
    assert "".join(pieces) == writing.text and not writing.truncated
    assert re.fullmatch(
        r"<\|ref\|>Żółw 船<\|/ref\|> .*\d\]\]<\|/det\|>, and that is all.", writing.text
    )
    assert operations.backbone.vocabulary.special_ids["<|det|>"] in writing.ids
    assert len(passes) <= 5 < 15 <= writing.new_tokens


def test_a_broken_grammar_is_an_error(operations):
    with pytest.raises(ValueError, match="grammar"):
        list(operations.write("Where?", grammar="start: missing"))


def test_the_limit_a_loop_and_the_reader_each_cut_a_response_short(operations):
    limited = operations.write("Tell a long story.", max_tokens=4)
    assert limited.truncated and limited.new_tokens == 4
    looping = operations.write("Count.", grammar=f'start: "{"a ship, " * 200}"', max_tokens=999)
    assert looping.truncated and looping.new_tokens < 60
    stopped = operations.write("Tell a long story.")
    first = next(iter(stopped))
    stopped.close()
    assert stopped.truncated and stopped.text == first


def test_a_list_that_only_looks_alike_is_no_loop():
    assert not loops([token for number in range(100) for token in (1, 2, 3, 4, 5, 100 + number)])
    assert loops([9, *list(range(30)) * 3])


def test_sampling_follows_its_seed(operations):
    texts = [
        operations.write("Name a place.", max_tokens=6, temperature=1.5, seed=seed).text
        for seed in (1, 1, 2)
    ]
    assert texts[0] == texts[1] != texts[2]


def test_callers_at_once_get_what_they_would_get_alone(operations, sights):
    def answer(job):
        return operations.write(job[0], job[1], max_tokens=4).text

    jobs = [(text, seen) for text in (COLOUR, "Is it a ship?") for seen in ([], sights[:1])]
    alone = [answer(job) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, jobs * 2)) == alone * 2


def test_old_turns_make_room_but_an_endless_request_is_refused(operations):
    writing = operations.write("And now?", history=[("Why? " * 200, "Because.")] * 100)
    assert 2000 < writing.prompt_tokens < 8192 - 256
    for length in (10_000, 10_000_000):
        with pytest.raises(InputError, match="Shorten the text"):
            operations.write("why " * length)


def test_an_untrained_decoder_does_not_fly(operations, sights):
    with pytest.raises(SetupError, match="no trained trajectory decoder"):
        operations.fly(sights[0], "Go.", "<trajectory>", np.zeros(6), [10, 0, 1])


def test_a_base_that_cannot_be_downloaded_gets_one_message(tmp_path):
    Image.effect_noise((64, 64), 40).save(tmp_path / "chip.png")
    command = [sys.executable, "-c", "from overfly.cli import main; main()", "caption"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(
        [*command, tmp_path / "chip.png", "--modality", "sar"],
        env=offline,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "could not be downloaded" in done.stderr and "Traceback" not in done.stderr
