import random
import shutil

import numpy as np
import pytest
from PIL import Image

from overfly.evaluation import pictures
from overfly.evaluation.box_metrics import class_scores
from overfly.evaluation.text_metrics import text_scores


def boxes(*rows, **more):
    found = [{"label": label, "score": score, "xyxy_px": box} for label, score, box in rows]
    return {"detections": found, **more}


def test_average_precision_of_a_case_worked_by_hand():
    truth = boxes(("ship", 1, [0, 0, 10, 10]), ("ship", 1, [20, 0, 30, 10]))
    # A hit, a false alarm, then a hit at an IoU of 0.62.
    reply = boxes(
        ("ship", 0.9, [0, 0, 10, 10]),
        ("ship", 0.8, [50, 0, 60, 10]),
        ("ship", 0.7, [20, 0, 30, 6.2]),
    )
    score = class_scores([truth], [reply])["ship"]
    both, first = (51 + 50 * 2 / 3) / 1.01, 51 / 1.01
    assert score == pytest.approx((both, (3 * both + 7 * first) / 10, 100))


def test_boxes_in_an_ignored_region_cost_nothing_and_crowds_have_no_limit():
    crowd = [("tank", 0.5, [10 * i, 0, 10 * i + 8, 8]) for i in range(1500)]
    truth = boxes(*crowd, ignore_xyxy_px=[(0, 50, 100, 100)])
    assert (
        class_scores([truth], [boxes(("tank", 0.9, [5, 55, 20, 70]), *crowd)])["tank"].ap50 == 100
    )
    assert class_scores([truth], [boxes(("tank", 0.9, [5, 20, 20, 40]), *crowd)])["tank"].ap50 < 100


@pytest.mark.parametrize("change", ["half", "double", "grey", "turned"])
@pytest.mark.parametrize("seed", range(3))
def test_a_box_found_after_a_change_comes_back_to_its_place(change, seed):
    picture, angle_deg = Image.new("RGB", (300, 200)), random.Random(seed).uniform(0, 360)
    picture.paste("white", (200, 30, 260, 50))
    changed = pictures.changed(picture, change, angle_deg)
    found = np.array(changed.convert("L").point(lambda v: v > 127).getbbox(), float)
    sizes_px = np.array(picture.size), np.array(changed.size)
    back = pictures.unchanged_boxes(found, change, angle_deg, *sizes_px)
    assert np.allclose((back[:2] + back[2:]) / 2, (230, 40), atol=1.5)
    assert np.allclose(pictures.squared(back), pictures.squared((200, 30, 260, 50)), atol=7)


REFERENCES = [["Two ships lie in a calm harbor ."], ["A plane waits on the long runway."]]


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_true_captions_score_full_marks_and_silence_none():
    truth = text_scores(REFERENCES, ["two ships lie in a calm\nharbor.", REFERENCES[1][0]])
    silence = text_scores(REFERENCES, ["", ""])
    for name in ("BLEU-1", "BLEU-4", "METEOR", "ROUGE-L"):
        assert (truth[name], silence[name]) == pytest.approx((100, 0), abs=1e-3)
    assert (truth["CIDEr"], silence["CIDEr"]) == pytest.approx((1000, 0))


def test_without_java_no_other_measure_takes_a_reference_name(monkeypatch):
    monkeypatch.setenv("PATH", "")
    scores = text_scores(REFERENCES, [own[0] for own in REFERENCES])
    assert scores["CIDEr"] == scores["METEOR"] == "needs Java"
    assert scores["BLEU-1 (no PTB tokeniser)"] == pytest.approx(100)
