import json
import random
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from PIL import Image
from workshop.test_readers import write

from overfly.core.errors import InputError
from overfly.datasets.record import Question, Record
from overfly.evaluation.run import EXAMS, replies_to
from overfly.evaluation.settings import EvalSettings, Row

QUESTIONS = [
    Question(question="Is there a road?", answer="no", type="presence"),
    Question(question="How many roads are there?", answer="13", type="count"),
    Question(question="What is the area covered by roads?", answer="120m2", type="area"),
    Question(question="Is it a rural or an urban area", answer="rural", type="rural_urban"),
]


def record(index, split="test"):
    return Record(
        image=f"{index}.png",
        source="set",
        split=split,
        modality="opt",
        width_px=400,
        height_px=300,
        xyxy_px=[(100 + index, 100, 140, 110), (100, 112, 130, 120), (150, 90, 170, 110)],
        labels=["ship", "ship", "storage tank"],
        complete=["airplane", "ship", "storage tank"],
        scene=["harbor", "beach"][index % 2],
        questions=QUESTIONS,
    )


def sitting(name, **row):
    exam = EXAMS[name](Row(exam=name, **row), [record(i, "train") for i in range(3)], "test")
    return exam, exam.cases([record(index) for index in range(6)], random.Random(0))


@pytest.mark.parametrize(
    "name", ["detect", "robust", "classify", "caption-facts", "vqa", "relate", "decompose", "route"]
)
def test_truth_scores_100_and_silence_0(name):
    exam, cases = sitting(name)
    truth = exam.score(cases, [case.truth for case in cases])
    silence = exam.score(cases, [{}] * len(cases))
    assert truth.pop("largest fall", 0) == 0
    assert truth == pytest.approx(dict.fromkeys(truth, 100))
    assert set(silence.values()) == {0}
    assert exam.score(cases, [exam.guess(case) for case in cases]).keys() >= truth.keys()


def test_false_alarms_count_only_classes_known_to_be_absent():
    exam, cases = sitting("empty")
    found = [{"label": label} for label in ("airplane", "airplane", "ship", "bridge")]
    assert exam.score(cases, [{"detections": found}] + [{}] * 5) == {
        "false airplane per image": 1 / 3
    }


@pytest.mark.parametrize(
    ("said", "binned", "accuracy"),
    [
        (["No. (An estimate from the look.)", "Thirteen.", "About 900 m2.", "Rural."], False, 100),
        (["Not sure.", "12. (An estimate.)", "99 m2", "rural or urban"], False, 0),
        (["No, there is none", "There are 99 roads.", "1,200 m2", "urban"], True, 50),
    ],
)
def test_answers_are_matched_as_rsvqa_does(said, binned, accuracy):
    exam, cases = sitting("vqa", binned=binned, max_images=1)
    scores = exam.score(cases, [{"answer": text} for text in said])
    assert scores["accuracy, all questions"] == accuracy


def test_a_wrong_class_costs_only_in_the_strict_relation_score():
    exam, cases = sitting("relate", max_images=1)
    scores = exam.score(cases, [cases[0].truth, cases[1].truth | {"object": "bridge"}])
    assert list(scores.values()) == [50, 100, 75]


def test_open_questions_take_their_truth_from_the_pixels(tmp_path):
    records = [record(index) for index in range(8)]
    for one, colour in zip(records, [(40, 140, 50), (30, 70, 160)] * 4, strict=True):
        one.image = tmp_path / one.image
        Image.new("RGB", (64, 64), colour).save(one.image)
    exam = EXAMS["open"](Row(exam="open", only=["colour", "layout"]), [], "test")
    cases = exam.cases(records, random.Random(0))

    class Looker:
        paper = False

        def ask(self, scene, question):
            left, right = scene.read()[0][0, [0, -1]].astype(int)
            colour, side = ["red", "green", "blue"][left.argmax()], left.sum() < right.sum()
            text = ["Right", "Left"][int(side)] if "side" in question else f"{colour}, not grey"
            return SimpleNamespace(to_json=lambda: {"answer": text})

    scores = exam.score(cases, replies_to(exam, cases, Looker()))
    assert scores == {"accuracy, colour": 100, "accuracy, layout": 100}
    assert exam.score(cases, [exam.guess(case) for case in cases])["accuracy, colour"] == 0


def test_rows_are_picked_by_title_exam_or_source():
    rows = [
        {"exam": "detect", "sources": ["a"], "ways": ["grounded", "paper"], "max_images": 5},
        {"exam": "caption", "sources": ["b"]},
        {"exam": "route"},
    ]
    settings = EvalSettings(output="x", rows=rows)
    picked = settings.narrowed(["a", "route"], None, 9).rows
    assert [(row.title, row.max_images) for row in picked] == [("detect/a", 5), ("route", 9)]
    assert [row.ways for row in settings.narrowed(None, ["paper"], None).rows] == [["paper"]]
    with pytest.raises(InputError, match="It has detect/a, caption/b, route"):
        settings.narrowed(["c"], None, None)


def overfly_eval(folder, source, rows, *options):
    recipe = {
        "sources": [source],
        "build": {"output": "x"},
        "eval": {"output": "out", "rows": rows},
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    command = [sys.executable, "-m", "overfly", "eval", folder / "recipe.yaml", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_command_scores_real_ships_and_saves_every_reply(tmp_path, data):
    source = {"name": "ssdd", "path": str(data / "ssdd"), "modality": "sar"}
    rows = [{"exam": "detect", "sources": ["ssdd"]}]
    printed = overfly_eval(tmp_path, source, rows, "--split", "val", "--max-images", "12")
    scores = json.loads((tmp_path / "out/detect-ssdd.json").read_text())["scores"]
    assert scores["baseline"]["mAP50"] < 5 and scores["grounded"]["mAP50"] > 75
    assert printed == (tmp_path / "out/table.md").read_text()
    assert len((tmp_path / "out/detect-ssdd.grounded.jsonl").read_text().splitlines()) == 12


def test_the_wrong_image_control_shows_another_picture_at_the_same_size(tmp_path):
    records = [record(0), record(1)]
    write(tmp_path, {}, ["0.png", "1.png"])
    for own in records:
        own.image = tmp_path / own.image

    class Peek(EXAMS["classify"]):
        def ask(self, agent, case, scene):
            return {"shade": scene.read()[0][0, 0, 0], "size_px": scene.size_px}

    exam = Peek(Row(exam="classify"), [], "test")
    cases = exam.cases(records, random.Random(0))
    for wrong in (False, True):
        for case, reply in zip(cases, replies_to(exam, cases, None, wrong=wrong), strict=True):
            assert reply == {"shade": int(case.image.image.stem) ^ wrong, "size_px": (100, 50)}
