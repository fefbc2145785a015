"""What every task returns."""

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from overfly.core.detections import Detections
from overfly.core.modality import Modality
from overfly.core.pose import Waypoint

if TYPE_CHECKING:
    from overfly.flight.plan import FlightPlan

Task = Literal["detect", "caption", "classify", "vqa", "relate", "decompose", "plan", "decide"]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Words, and the typed results behind them. A field that a task lacks is None."""

    image: str
    modality: Modality | None
    task: Task
    answer: str
    declined: str | None = None
    detections: Detections | None = None
    searched: list[str] | None = None
    count: int | None = None
    estimate: bool | None = None
    truncated: bool | None = None
    label: str | None = None
    probabilities: dict[str, float] | None = None
    subject: str | None = None
    object: str | None = None
    relation: str | None = None
    # Subject's row in `detections`, relation, object's row.
    relations: list[tuple[int, str, int]] | None = None
    distance_px: float | None = None
    distance_m: float | None = None
    bearing_deg: float | None = None
    direction: str | None = None
    steps: list[str] | None = None
    waypoints: list[Waypoint] | None = None
    plan: "FlightPlan | None" = None
    # For a message about several images, the answer for each.
    each: "list[Answer] | None" = None

    def __str__(self) -> str:
        return self.answer

    def to_json(self) -> dict[str, Any]:
        """One line of `--json`."""
        line = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.detections is not None:
            line["detections"] = self.detections.to_json()
        if self.waypoints is not None:
            line["waypoints"] = [_present(asdict(point)) for point in self.waypoints]
        if self.plan is not None:
            line["plan"] = self.plan.to_json()
        if self.each is not None:
            line["each"] = [answer.to_json() for answer in self.each]
        return {"image": self.image, "modality": self.modality} | _present(line)


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
