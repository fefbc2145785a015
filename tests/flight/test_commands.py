"""Both commands as a pilot runs them, with the bundled weights."""

import json
import re
import sys

import numpy as np
import pytest
from pymavlink import mavwp

from overfly import Agent
from overfly.cli import main
from overfly.core.geodesy import distance_m
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour
from overfly.tasks.plan_draft import grounded_draft


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    path = tmp_path_factory.mktemp("harbour") / "harbour.tif"
    return path, min(write_harbour(path), key=lambda ship: ship.lonlat[0])


@pytest.fixture
def overfly(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["overfly", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_from_words_to_a_mission(overfly, harbour, tmp_path):
    image, ship = harbour
    (lon, lat), mission = ship.lonlat, tmp_path / "flight.waypoints"
    command = "plan", image, "Fly to the westernmost ship via North Buoy", "-o", mission
    options = "--start", f"{lat - 0.008},{lon}", f"--landmark=North Buoy={lat},{lon + 0.005}"
    code, out, _ = overfly(*command, *options, "--preview", tmp_path / "flight.png", "--json")
    waypoints = json.loads(out)["waypoints"]
    assert code == 0
    assert waypoints[1]["lonlat"] == pytest.approx([lon + 0.005, lat], abs=1e-6)
    assert distance_m(np.array(waypoints[-1]["lonlat"]), np.array(ship.lonlat)) < 40
    assert mavwp.MAVWPLoader().load(str(mission)) == 2 * len(waypoints) + 2
    assert (tmp_path / "flight.png").exists()

    written = mission.read_bytes()
    code, out, err = overfly(*command, *options, "--range", 500)
    assert (code, mission.read_bytes()) == (0, written)
    assert "beyond the range" in out
    assert "earlier run" in err


@pytest.mark.parametrize(
    "options", [[], ["--start", "51.9"], ["--start-px", "1,1", "-o", "flight.shp"]]
)
def test_bad_input_exits_2(overfly, harbour, options):
    code, out, err = overfly("plan", harbour[0], "the ship", *options)
    assert (code, out, err[:6]) == (2, "", "Error:")


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("range_m", [60, 1900])
def test_the_raw_decoder_passes_its_landmark_and_reaches_its_goal(harbour, range_m, side):
    operations = Agent().operations
    stops_m = np.array([[0, 0], [0.3 * side, 0.5], [0, 1]]) * range_m
    sight = operations.see(Scene.open(harbour[0]))
    poses = grounded_draft(operations, sight, stops_m, (60, 30), None)
    assert np.hypot(*(poses[:, :2] - stops_m[1]).T).min() < 0.06 * range_m
    assert np.hypot(*(poses[-1, :2] - stops_m[2])) < 20
    assert poses[[0, -1], 2] == pytest.approx([60, 30], abs=8)


@pytest.mark.parametrize("way", [[], ["--paper"]])
def test_steps_turn_and_climb_as_the_poses_do(overfly, harbour, way):
    poses = "--from", "0,0,30,0,0,90", "--to", "0,200,60,0,0,0"
    code, out, _ = overfly("decide", harbour[0], *poses, *way, "--json")
    reply = json.loads(out)
    moves = re.findall("climb|descend|left|right", " ".join(reply["steps"]).lower())
    assert code == 0
    # The paper's way may err, but never in silence.
    assert moves == ["climb", "left"] or (way and "Do not fly" in reply["answer"])
