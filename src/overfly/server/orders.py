"""The arguments of each task, the same in a form and in JSON. None of them can name a file."""

from abc import abstractmethod
from typing import Annotated, Any

import shapely
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, Json

from overfly.conversation import Conversation
from overfly.core.answer import Answer
from overfly.core.errors import InputError
from overfly.flight.limits import Limits
from overfly.server.workers import Job


def _split(value: Any) -> Any:
    """A form gives a list as `a,b`, or as a field that is repeated."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return value
    return [part.strip() for item in items for part in item.strip("[] ").split(",")]


def _joined(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) and set(map(type, value)) == {str} else value


def _box_or_words(value: Any) -> Any:
    value = _joined(value)
    return _split(value) if isinstance(value, str) and not any(map(str.isalpha, value)) else value


_Listed = BeforeValidator(_split)
_Number = FiniteFloat
Names = Annotated[list[str], _Listed]
Pair = Annotated[tuple[_Number, _Number], _Listed]
Box = Annotated[tuple[_Number, _Number, _Number, _Number], _Listed]
Pose = Annotated[tuple[_Number, _Number, _Number, _Number, _Number, _Number], _Listed]
_REGION = Field(None, description="x1,y1,x2,y2 in pixels, to look at that part alone.")


class Order(BaseModel):
    """A misspelt field is an error."""

    model_config = ConfigDict(extra="forbid")

    @abstractmethod
    def run(self, conversation: Conversation, job: Job) -> Answer:
        """Do the task."""


class Ask(Order):
    """Ask anything in plain words."""

    question: str
    region: Box | None = _REGION
    start_px: Pair | None = Field(None, description="Where a flight asked for in words starts.")

    def run(self, conversation: Conversation, job: Job) -> Answer:
        if "start_px" in self.model_fields_set:
            conversation.start_px = self.start_px
        return conversation.ask(self.question, job.on_text, job.progress, self.region)


class Detect(Order):
    """Find objects, with scores."""

    classes: Names | None = None
    min_score: float | None = Field(None, description="Replaces every class's own threshold.")

    def run(self, conversation: Conversation, job: Job) -> Answer:
        return conversation.detect(self.classes, self.min_score, job.progress)


class Caption(Order):
    """Describe the image in a sentence, or with `detail` a paragraph."""

    detail: bool = False
    region: Box | None = _REGION

    def run(self, conversation: Conversation, job: Job) -> Answer:
        return conversation.caption(self.detail, self.region, job.on_text, job.progress)


class Classify(Order):
    """Name the kind of scene, or choose among labels."""

    labels: Names | None = None
    region: Box | None = _REGION

    def run(self, conversation: Conversation, job: Job) -> Answer:
        return conversation.classify(self.labels, self.region, job.progress)


class Relate(Order):
    """Name the objects in two boxes, and their relation."""

    subject: Box
    object: Box

    def run(self, conversation: Conversation, job: Job) -> Answer:
        return conversation.relate(self.subject, self.object, job.progress)


class Decompose(Order):
    """Analyse a region: its direction, its objects and their relations."""

    region: Annotated[Box | str, BeforeValidator(_box_or_words)] = Field(
        description="x1,y1,x2,y2 in pixels, or words such as `upper left`."
    )

    def run(self, conversation: Conversation, job: Job) -> Answer:
        return conversation.decompose(self.region, job.progress)


class Plan(Order):
    """Draft a checked flight. Heights are metres above take-off."""

    instruction: str
    start: Pair | None = Field(None, description="Latitude, longitude.")
    start_px: Pair | None = None
    altitude_m: float | None = None
    ceiling_m: float = Limits.ceiling_m
    hover_m: float = Limits.hover_m
    range_m: float = Limits.range_m
    landmarks: Json[dict[str, Pair]] | None = Field(
        None, description='JSON text: {"pier 7": [latitude, longitude]}.'
    )
    avoid: str | None = Field(None, description="GeoJSON text of the zones to keep out of.")

    def run(self, conversation: Conversation, job: Job, **more: Any) -> Answer:
        options = self.model_dump(include=set(Plan.model_fields) - {"instruction", "avoid"})
        options |= {"landmarks": self.landmarks or {}, "avoid": self._zones()}
        return conversation.plan(self.instruction, job.progress, **options, **more)

    def _zones(self) -> list[shapely.Geometry]:
        """Parsed by GEOS, since a file that GDAL reads could name other files."""
        if self.avoid is None:
            return []
        zones = shapely.from_geojson(self.avoid.encode(errors="replace"), on_invalid="ignore")
        if (
            zones is None
            or zones.is_empty
            or not shapely.box(-180, -90, 180, 90).covers(zones.envelope)
        ):
            raise InputError("`avoid` must be GeoJSON text with shapes in longitude and latitude.")
        return [shapely.force_2d(zones)]


class Decide(Order):
    """Steps from one pose to another, past what the views show. A pose is x,y,z,roll,pitch,yaw."""

    start: Pose
    end: Pose

    def run(self, conversation: Conversation, job: Job) -> Answer:
        return conversation.decide(self.start, self.end, job.progress)


ORDERS: dict[str, type[Order]] = {
    order.__name__.lower(): order
    for order in (Ask, Detect, Caption, Classify, Relate, Decompose, Plan, Decide)
}
