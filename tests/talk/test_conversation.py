"""The bundled weights, through the Python interface and the command line."""

import json
import subprocess
import sys

import numpy as np
import pytest

from overfly import Agent
from overfly.imagery.simulate import write_harbour
from overfly.tasks.claims import contradictions
from overfly.tasks.relations import RELATIONS


@pytest.fixture(scope="module")
def agent():
    return Agent()


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "harbour.tif"
    write_harbour(path, seed=11)
    return path


def crowded(data, name, label):
    """The validation image with the number of one class that is nearest to eight."""
    coco = json.loads((data / name / "val.json").read_text())
    kind = next(entry["id"] for entry in coco["categories"] if entry["name"] == label)
    owners = [box["image_id"] for box in coco["annotations"] if box["category_id"] == kind]
    image = min(coco["images"], key=lambda entry: abs(owners.count(entry["id"]) - 8))
    return next((data / name).rglob(image["file_name"].split("/")[-1]))


def overfly(*arguments, stdin=""):
    command = [sys.executable, "-m", "overfly", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("modality", "source", "label", "words"),
    [
        ("sar", ("ssdd", "ship"), "ship", "boats"),
        ("ir", ("hit-uav", "Person"), "person", "people"),
        ("opt", ("vhr10", "airplane"), "airplane", "planes"),
    ],
)
def test_ten_turns_agree_with_the_boxes(agent, data, monkeypatch, modality, source, label, words):
    image = crowded(data, *source)
    everything = agent.detect(image, modality=modality).detections
    found = everything[everything.labels == label]
    lengths_px = (found.xyxy_px[:, 2:] - found.xyxy_px[:, :2]).max(axis=1)
    largest, limit_px = lengths_px.argmax(), int(np.median(lengths_px))
    gaps_px = np.linalg.norm(found.centres_px - found.centres_px[largest], axis=1)
    nearest = gaps_px.argsort()[1]

    encoded, see = [], agent.operations.see
    monkeypatch.setattr(agent.operations, "see", lambda *a, **k: encoded.append(1) or see(*a, **k))
    talk = agent.conversation(image, modality)
    on_left = found.centres_px[:, 0] < talk.scene.width_px / 2

    def say(message):
        pieces = []
        answer = talk.ask(message, pieces.append)
        assert "".join(pieces) == answer.answer
        return answer

    def boxes(message):
        return say(message).detections.xyxy_px.tolist()

    assert say(f"Find the {words}").count == len(found) > 2
    assert boxes("how long is the biggest?") == found[largest].xyxy_px.tolist()
    assert boxes("which is nearest to it?") == found[nearest].xyxy_px.tolist()
    assert say(f"How many {words} are in the left half?").count == on_left.sum()
    assert say("and in the right half?").count == (~on_left).sum()
    assert say(f"count the {words} over {limit_px} px").count == (lengths_px > limit_px).sum()
    assert say("where are the windmills?").declined
    assert say(f"how many green {words} are there?").count is None
    assert not encoded
    caption = say("Describe the scene.")
    assert not contradictions(caption.answer, everything.counts, caption.searched)
    road = say("Is there a road?")
    assert (road.task, road.estimate, road.count) == ("vqa", True, None)
    assert len(encoded) == 1


def test_a_flight_goes_to_what_was_picked_out_once_it_has_a_start(agent, harbour):
    talk = agent.conversation(harbour)
    target = talk.ask("where is the biggest ship?").detections.centres_px[0]
    assert "start" in talk.ask("fly me there").declined
    x, y = target.round().astype(int) + 40
    assert talk.ask(f"from {x},{y}").waypoints[-1].xy_px == pytest.approx(target, abs=2)


def test_several_images_are_answered_each_until_one_is_named(agent, harbour, tmp_path):
    write_harbour(tmp_path / "other.tif", seed=12)
    counts = [agent.detect(path).count for path in (harbour, tmp_path / "other.tif")]
    talk = agent.conversation([harbour, tmp_path / "other.tif"])
    both = talk.ask("how many ships?")
    assert ([answer.count for answer in both.each], both.count) == (counts, sum(counts))
    assert talk.ask("count the ships in the second image").image == "other.tif"


def test_labels_come_back_as_they_were_spelt(agent, data):
    image = data / "ucm" / "images" / "harbor" / "harbor00.webp"
    for labels in (["Forest", "HARBOR"], ["a lava field", "Boats in a Marina", "forest"]):
        answer = agent.classify(image, labels, modality="opt")
        assert answer.label == labels[1]
        assert sum(answer.probabilities.values()) == pytest.approx(1, abs=1e-3)
    assert agent.ask(image, "Is this a Desert or a Marina?", modality="opt").label == "Marina"


def test_the_papers_way_gives_the_same_types_in_pixels(data):
    talk = Agent(paper=True).conversation(crowded(data, "ssdd", "ship"), "sar")
    found = talk.detect()
    assert set(found.detections.labels) == {"ship"}
    assert (found.detections.xyxy_px <= np.tile(talk.scene.size_px, 2)).all()
    assert ("sar", talk.classify().label) in talk.operations.config.language.scenes
    assert talk.ask("Is there a ship?").answer in ("Yes.", "No.")
    assert talk.relate((10, 10, 40, 40), (200, 10, 240, 40)).relation in RELATIONS
    steps = talk.decompose("upper left")
    assert f"{steps.count} entit" in steps.answer
    assert "<|" not in steps.answer + found.answer + talk.caption().answer


def test_chat_prints_one_line_for_each_message(harbour):
    run = overfly("chat", harbour, "--json", stdin="how many ships?\n\n???\nfind the cars\n")
    counted, wordless, declined = map(json.loads, run.stdout.splitlines())
    assert counted["count"] == len(counted["detections"]) > 0
    assert "no words" in wordless["error"]
    assert "SAR" in declined["declined"]
    assert run.returncode == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["caption", "missing.tif"], "missing.tif"),
        (["ask", __file__, "what is this?"], "test_conversation.py"),
        (["caption", "HARBOUR", "--modality", "xray"], "Unknown modality"),
        (["classify", "HARBOUR", "--labels", "sea,Sea"], "different labels"),
        (["relate", "HARBOUR", "--subject", "1,2,3", "--object", "1,2,3,4"], "--subject"),
        (["decompose", "HARBOUR", "--region", "9000,0,9100,50"], "outside"),
    ],
)
def test_bad_input_gets_one_message(harbour, arguments, cause):
    run = overfly(*(harbour if argument == "HARBOUR" else argument for argument in arguments))
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert cause in run.stderr


def test_help_loads_nothing_heavy():
    code = "import sys, overfly.cli; print({'numpy', 'pydantic', 'rasterio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
