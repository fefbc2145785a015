"""A described flight over one image."""

from overfly.core.config import Strict
from overfly.core.pose import Pose

Point = tuple[float, float, float]


class Episode(Strict):
    """Positions are metres east and north of the image's top left corner, and above the ground."""

    resolution_m: float
    description: str
    target: str
    goal_m: Point
    landmarks_m: list[tuple[str, Point]] = []
    surroundings: list[str] = []
    start: Pose
    # The `dialect.flights.STEPS` poses after the start.
    poses: list[Pose]
