import random
import re
from types import SimpleNamespace

import blobs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overfly.core.config import CheckpointConfig
from overfly.core.errors import InputError
from overfly.core.pose import Pose
from overfly.datasets.record import Record
from overfly.datasets.samples import decide as samples
from overfly.dialect.flights import decision_prompt, read_poses, read_steps
from overfly.flight.steps import steps_between
from overfly.imagery.scene import Scene
from overfly.tasks.decide import decide

OPERATIONS = SimpleNamespace(
    config=CheckpointConfig(detector=blobs.CONFIG), detector=blobs.Blobs(), see=lambda scene: None
)
metres, degrees = st.integers(-500, 500), st.integers(-360, 720)
poses = st.builds(Pose, metres, metres, st.integers(0, 120), yaw_deg=degrees)


def view(**boxes):
    return Scene.open(blobs.paint((300, 300), **boxes), "opt")


@given(poses, poses)
def test_following_the_steps_arrives(start, end):
    position, yaw_deg = np.array(start[:3], float), start.yaw_deg
    for step in steps_between(start, end, [""])[:-1]:
        amount = float(re.search(r"[\d.]+(?= )", step)[0])
        if step.startswith("Turn"):
            yaw_deg += amount if "right" in step else -amount
        elif step.startswith("Go"):
            position[:2] += amount * np.array([np.sin(yaw := np.radians(yaw_deg)), np.cos(yaw)])
        else:
            position[2] += amount if step.startswith("Climb") else -amount
    assert np.linalg.norm(position - end[:3]) <= 1 + 0.01 * np.hypot(*np.subtract(end, start)[:2])
    assert abs((yaw_deg - end.yaw_deg + 180) % 360 - 180) <= 2


def test_steps_name_what_each_view_shows():
    ships = [(20, 20, 80, 40), (150, 200, 230, 220)]
    views = [view(ship=ships), view(vehicle=[(50, 50, 90, 70)]), view(ship=ships[:1])]
    answer = decide(OPERATIONS, views, (0, 0, 30, 0, 0, 0), (100, 0, 50, 0, 0, 70))
    assert answer.steps == [
        "Climb 20 m.",
        "Turn right by 90 degrees.",
        "Go straight for 100 m in all, starting over 2 ships.",
        "Keep straight on, past 1 vehicle.",
        "Turn slightly left by 20 degrees.",
        "Hover at the destination, with 1 ship in view.",
    ]
    assert read_steps(answer.answer) == answer.steps


def test_written_steps_that_disagree_with_the_poses_are_flagged():
    reply = SimpleNamespace(text="Step1: Turn left.\nStep2: Go straight.", truncated=False)
    model = SimpleNamespace(see=lambda scene: None, write=lambda *_, **__: reply)
    views = [view(ship=[(20, 20, 80, 40)])]
    answer = decide(model, views, Pose(0, 0, 30), Pose(100, 0, 30, yaw_deg=90), paper=True)
    assert answer.steps == ["Turn left.", "Go straight."]
    assert "need: right, then straight" in answer.answer


def test_the_prompt_is_in_the_first_poses_axes():
    prompt = decision_prompt(Pose(10, 10, 40, 0, 0, 90), Pose(60, 30, 25, 0, 0, 180))
    assert read_poses(prompt).tolist() == [[0] * 6, [-20, 50, -15, 0, 0, 90]]


@pytest.mark.parametrize("pose", [(1, 2, 3), (0, 0, float("nan"), 0, 0, 0), (1e300, 0, 0, 0, 0, 0)])
def test_a_bad_pose(pose):
    with pytest.raises(InputError, match="A pose is"):
        decide(OPERATIONS, [view()], Pose(0, 0, 0), pose)


def test_samples_name_a_class_only_for_a_view_that_holds_it():
    record = Record(
        image="a.png", source="a", split="train", modality="opt", width_px=400, height_px=400,
        xyxy_px=[(10, 10, 40, 30), (360, 370, 390, 390)], labels=["ship", "bridge"],
    )  # fmt: skip
    views = set()
    for seed in range(40):
        (sample,) = samples.make(record, random.Random(seed))
        views.update(sample.views)
        x1, _, x2, _ = sample.views[-1].crop_xyxy_px or (0, 0, 400, 400)
        last = read_steps(sample.turns[0][1])[-1]
        assert ("ship" in last, "bridge" in last) == (x1 == 0, x2 == 400)
    assert len(views) == 4
