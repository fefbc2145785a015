"""Model-written instructions for the flight exam, made without sight of the training wordings.

The test split has sentences of its own. The phrases for targets and landmarks are in both splits.
"""

import random

from overfly.core.words import plural
from overfly.datasets.flights import Errand
from overfly.datasets.record import Split

_VAL_FRAMES = (
    "{target}{via}",
    "Fly to {target}{via}.",
    "fly the drone out to {target}{via}",
    "Send the quadcopter to {target}{via}.",
    "I need a flight plan to {target}{via}",
    "Plot a course for {target}{via}.",
    "head for {target}{via}",
    "Get the UAV over {target}{via}, please.",
    "Could you route the drone to {target}{via}?",
    "Draft a mission that ends above {target}{via}.",
    "waypoints to {target}{via}",
    "Destination: {target}{via}",
    "We want a closer look at {target}, so fly there{via}.",
    "Navigate to {target}{via}.",
    "Take off and make for {target}{via}.",
    "inspect {target}{via}",
    "Work out a route to {target}{via}.",
    "Hover over {target}{via}.",
    "let's go out to {target}{via}",
    "Set up a sortie to {target}{via}.",
    "How would the drone get to {target}{via}? Plan it.",
    "pls fly 2 {target}{via}",
    "Bring the drone above {target}{via}.",
    "Schedule a trip to {target}{via}.",
)
_TEST_FRAMES = (
    "{target}{via}",
    "Go and look at {target}{via}.",
    "I'd like the drone to reach {target}{via}.",
    "flight to {target}{via}",
    "Dispatch the aircraft to {target}{via}.",
    "Make me a mission for {target}{via}",
    "Can we fly out to {target}{via}?",
    "proceed to {target}{via}",
    "Lay out a path to {target}{via}.",
    "Target is {target}. Fly there{via}.",
    "Take the copter to {target}{via}, thanks",
    "get me overhead {target}{via}",
    "Prepare waypoints leading to {target}{via}.",
    "Check out {target} by drone{via}.",
    "Launch and head to {target}{via}.",
    "ok now fly towards {target}{via}",
    "The drone should visit {target}{via}.",
    "Chart a route that finishes at {target}{via}.",
    "fyl to {target}{via}",
    "Position the UAV over {target}{via}.",
    "Give me a way to reach {target}{via}.",
    "Overfly {target}{via}.",
    "please plan the approach to {target}{via}",
    "Steer for {target}{via}.",
)
_EXTREMES = (
    "the {compass}ernmost {one}",
    "the {one} furthest {compass}",
    "the {one} that is farthest to the {compass}",
    "the most {compass}erly {one}",
    "whichever {one} lies furthest {compass}",
    "the {compass}ernmost of the {many}",
    "the {side}most {one}",
)
_TARGETS = {
    "only": ("the {one}", "the {one}", "the {one} you found", "the lone {one}", "that {one}"),
    "largest": (
        "the largest {one}",
        "the biggest {one}",
        "the biggest of the {many}",
        "the {one} that is largest",
        "the longest {one}",
    ),
    "smallest": (
        "the smallest {one}",
        "the smallest of the {many}",
        "whichever {one} is smallest",
        "the shortest {one}",
    ),
    "nearest": (
        "the {one} nearest the {anchor}",
        "the {one} closest to the {anchor}",
        "the nearest {one} to {anchor}",
        "the {one} that lies nearest to the {anchor}",
        "whichever {one} is closest to {anchor}",
    ),
}
_VIAS = (
    " via the {}",
    " via {}",
    ", going by the {}",
    ", passing over the {} on the way",
    " by way of {}",
    ", but fly over the {} first",
    " with a stop at the {}",
    ", routing through {}",
)
_SIDES = {"west": "left", "east": "right", "north": "top", "south": "bottom"}
_NAMES = {
    "airplane": ("plane", "aircraft"),
    "ship": ("boat", "vessel"),
    "vehicle": ("car",),
    "storage tank": ("tank", "oil tank"),
    "bicycle": ("bike",),
}


def instruction_for(errand: Errand, split: Split, rng: random.Random) -> str:
    """One way to ask for an errand."""
    _, label, by = errand.target
    one = rng.choice([label, *_NAMES.get(label, ())])
    target = rng.choice(_TARGETS.get(by, _EXTREMES)).format(
        one=one,
        many=plural(one),
        compass=by,
        side=_SIDES.get(by),
        anchor=errand.anchor and errand.anchor[0],
    )
    via = rng.choice(_VIAS).format(errand.via[0]) if errand.via else ""
    return rng.choice(_TEST_FRAMES if split == "test" else _VAL_FRAMES).format(
        target=target, via=via
    )
