"""The decoder, its units, and what it is trained and scored on."""

import json
import math
import random
import shutil

import numpy as np
import pytest
import shapely
import torch
from blobs import write_tif
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio import Affine

from overfly.datasets.flights import invent_errand
from overfly.datasets.record import Record
from overfly.datasets.samples import plan
from overfly.datasets.sources import Source, read_source
from overfly.dialect import flights
from overfly.dialect.flights import Frame
from overfly.evaluation.flight_metrics import departure_m, navigation
from overfly.model.trajectory import WIDTH, TrajectoryDecoder

metres = st.floats(-2000, 2000)
RECORD = Record(
    image="port.png", source="port", split="train", modality="opt", width_px=800, height_px=600,
    xyxy_px=[(40, 300, 100, 320), (300, 100, 420, 135), (700, 500, 730, 510)],
    labels=["ship"] * 3, complete=["ship"],
)  # fmt: skip


@given(st.tuples(metres, metres), st.tuples(metres, metres), st.tuples(metres, metres))
def test_a_frame_loses_nothing(start, goal, point):
    frame, pose = Frame.between(start, goal, [point]), [*point, 70, 3, -20, 200]
    assert frame.decode([frame.encode(pose)])[0] == pytest.approx(pose, abs=1e-6)
    ahead, aside = frame.encode(goal)
    assert -1e-6 <= ahead <= 10 + 1e-6
    assert aside == pytest.approx(0, abs=1e-6)


def test_the_prompt_is_in_hundredths_of_the_line():
    frame = Frame.between((100, 100), (100, -400))
    assert flights.grounded_prompt(frame, (100, -400), 60, (200, 0), (90, -200, 40)) == (
        "<|navigation|>Goal: ahead 99 right 00. Cruise: 060. "
        "Avoid: ahead 60 right 02 radius 08. Pass: ahead 20 left 20."
    )


@given(st.text())
def test_the_parsers_take_any_text(text):
    assert flights.read_poses(text + "[[1, -2,3.5,4,5,6],[7,8").tolist()[-1] == [
        1,
        -2,
        3.5,
        4,
        5,
        6,
    ]
    prompt = flights.paper_prompt(text, [(text, (1, 2, 3))], [4, 5, 6, 0, 0, 0])
    assert flights.read_paper_prompt(prompt).start.tolist() == [4, 5, 6, 0, 0, 0]


def test_stepping_the_decoder_gives_the_poses_that_were_trained():
    torch.manual_seed(0)
    decoder, given = TrajectoryDecoder(16), [torch.randn(1, size) for size in (16, 16, 3)]
    memory = torch.zeros(1, WIDTH)

    def step(previous):
        nonlocal memory
        pose, memory = decoder(*given, torch.from_numpy(previous)[None], memory)
        return pose[0].numpy()

    with torch.no_grad():
        whole = decoder.roll_out(*given[:2], torch.zeros(1, 6), given[2], flights.STEPS)
        assert flights.roll_out(step, np.zeros(6)) == pytest.approx(whole[0].numpy(), abs=1e-5)
    assert len(flights.roll_out(lambda pose: np.minimum(pose + 1, 2), np.zeros(6))) == 3


def test_the_decoder_learns_the_side_to_pass_from_the_hidden_state():
    torch.manual_seed(0)
    poses = torch.zeros(2, 4, 6)
    poses[..., 0] = torch.tensor([2.5, 5, 7.5, 10])
    poses[..., 1] = torch.tensor([[1.0, 2, 1, 0], [-1, -2, -1, 0]])
    batch = torch.randn(2, 16), torch.ones(2, 16), torch.zeros(2, 6), poses[:, -1, :3], poses
    decoder = TrajectoryDecoder(16)
    optimiser = torch.optim.Adam(decoder.parameters(), 1e-3)
    for _ in range(60):
        optimiser.zero_grad()
        (loss := decoder.loss(*batch)).backward()
        optimiser.step()
    # Ignoring the hidden state cannot do better than 0.25.
    assert loss < 0.02


def test_reference_flights_climb_pass_their_landmark_go_round_and_descend():
    errands = [invent_errand(RECORD, random.Random(seed)) for seed in range(300)]
    for errand in errands:
        poses = errand.reference()
        assert poses[0, :3] == pytest.approx([*errand.start_m, errand.cruise_m])
        assert poses[-1, :3] == pytest.approx([*errand.goal_m, errand.hover_m])
        line = shapely.LineString(poses[:, :2])
        assert not errand.via or line.distance(shapely.Point(errand.via[1])) < 1e-6
        if errand.zone_m is not None:
            assert line.distance(shapely.Point(errand.zone_m[:2])) > errand.zone_m[2]
        best = {"west": 0, "east": 2, "north": 1, "south": 2, "largest": 1, "smallest": 2}
        assert errand.target.row == best.get(errand.target.by, errand.target.row)
    assert sum(errand.zone_m is not None for errand in errands) > 80


def test_text_and_decoder_samples_hold_the_same_flight():
    (decoded,), (text,) = (make(RECORD, random.Random(3)) for make in (plan.make, plan.make_text))
    assert text.turns[0][0] == decoded.turns[0][0] + flights.AS_TEXT
    assert flights.read_units(text.turns[0][1]) == pytest.approx(
        np.array(decoded.flight.poses), abs=0.051
    )


def test_citynavs_measures():
    goal = np.array([100.0, 0])
    paths = [[(0, 0), (100, 75), (100, 0)], [(0, 0), (100, 0), (100, 40)], [(0, 0)]]
    scores = navigation([np.array(path, float) for path in paths], [goal] * 3)
    assert list(scores.values()) == pytest.approx([140 / 3, 100 / 3, 200 / 3, 50 / 3])
    line = np.array([[0.0, 0], [100, 0]])
    assert departure_m(line + np.array([0, 7]), np.linspace(*line, 9)) == pytest.approx(7)


def test_citynav_episodes_become_samples(data, tmp_path):
    """Real episodes and block bounds; the map, the landmarks and one trajectory are made up."""
    for folder in ("citynav", "cityrefer", "rgbd"):
        (tmp_path / folder).mkdir()
    episodes = json.loads((data / "formats/citynav/sample_episodes.json").read_text())
    episodes[0]["trajectory"] += [[160.6 - 6 * n, 514 + 2 * n, 60, 0, 1, 0] for n in range(1, 21)]
    (tmp_path / "citynav/citynav_train_seen.json").write_text(json.dumps(episodes))
    shutil.copy(
        tmp_path / "citynav/citynav_train_seen.json",
        tmp_path / "citynav/citynav_train_seen_easy.json",
    )
    road = {"name": "Grosvenor Road", "position": [115.2, 700, 10], "dimension": [9, 200, 1]}
    slots = {"target": "house", "landmarks": ["Grosvenor Rd"], "surroundings": ["white car"]}
    for name, content in {
        "objects": {"9": road},
        "processed_descriptions": {"1": [slots] * 8},
    }.items():
        (tmp_path / f"cityrefer/{name}.json").write_text(
            json.dumps({"birmingham_block_1": content})
        )
    grid = Affine(0.4, 0, 15.2, 0, -0.4, 800.01875)
    write_tif(tmp_path / "rgbd/birmingham_block_1.tif", np.full((1000, 962), 10.0), grid, None)
    Image.new("RGB", (962, 1000)).save(tmp_path / "rgbd/birmingham_block_1.png")

    (record,) = read_source(Source(name="citynav", path=tmp_path, modality="opt"))
    first, church, _ = record.episodes
    assert np.array(church.goal_m[:2]) / (0.1, -0.1) == pytest.approx((1805, 1592), abs=1)
    assert first.start.yaw_deg == pytest.approx(450 - math.degrees(1.70589), abs=0.01)
    assert first.poses[-1] == pytest.approx((25.4, -246, 50, 0, 0, 0), abs=0.1)
    samples = list(plan.make_paper(record, random.Random(0)))
    assert [len(sample.flight.poses) for sample in samples] == [flights.STEPS] * 3
    prompt, response = samples[0].turns[0]
    assert flights.read_positions(prompt) == [("Grosvenor Rd", [260, 250, 0])]
    assert flights.read_target(response) == ("house", [56, 592, 5])
