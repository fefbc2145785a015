"""The real model on a simulated harbour, checked against the ships that were planted in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overfly.agent import Agent
from overfly.core.detections import Detections
from overfly.core.geodesy import distance_m
from overfly.core.progress import Progress, silent
from overfly.core.words import counted
from overfly.exports import vectors
from overfly.exports.layer import Layer
from overfly.exports.preview import write_preview
from overfly.imagery.simulate import Ship, write_harbour
from overfly.tasks.info import info

QUESTIONS = (
    "How many ships are there?",
    "How many of them are longer than 250 m?",
    "Where is the largest ship?",
    "Describe the scene.",
    "Find the people.",
)
# Under half the length of the shortest planted ship.
MATCH_M = 50


@dataclass(frozen=True)
class Comparison:
    """Detections against planted ships, by longitude and latitude."""

    planted: int
    false: int
    # For each ship that was found.
    errors_m: list[float]

    def __str__(self) -> str:
        off = f", a median of {np.median(self.errors_m):.0f} m off" if self.errors_m else ""
        return (
            f"Found {len(self.errors_m)} of the {self.planted} planted ships within {MATCH_M} m of "
            f"their true place{off}, with {counted(self.false, 'false detection')}."
        )


def compare(found: Detections, ships: list[Ship]) -> Comparison:
    """A second box on one ship is false, as is a box on land."""
    truth = np.array([ship.lonlat for ship in ships])
    nearest_m = distance_m(truth[:, None], found.lonlat).min(axis=1, initial=np.inf)
    errors_m = nearest_m[nearest_m <= MATCH_M].tolist()
    return Comparison(len(ships), len(found) - len(errors_m), errors_m)


def run_demo(
    agent: Agent, folder: Path, seed: int = 0, progress: Progress = silent
) -> Iterator[str]:
    """Yield paragraphs as they are ready. The files come first, as they need no download."""
    image, layer, picture = (folder / f"harbour.{suffix}" for suffix in ("tif", "geojson", "png"))
    ships = write_harbour(image, seed)
    conversation = agent.conversation(image)
    scene = conversation.scene
    yield f"This scene is simulated, and was never trained on.\n{info(scene).summary}"
    found = conversation.detections(progress)
    vectors.write(layer, [Layer.of(scene, found)])
    write_preview(picture, scene, found)
    yield f"{compare(found, ships)}\nWrote {image}, {layer} and {picture}."
    for question in QUESTIONS:
        yield f"> {question}\n{conversation.ask(question, progress=progress)}"
    yield f"Ask your own: overfly chat {image}"
