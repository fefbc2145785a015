"""The turns of a conversation: which images a message is about, and what it refers back to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.imagery.camera import CameraPlace
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations
from overfly.inference.see import Sight
from overfly.model.parts import part_path
from overfly.tasks.dispatch import respond
from overfly.tasks.paper_prompts import read_prompt, verb_of_token
from overfly.tasks.query import Query, Request
from overfly.tasks.routing import normalise, route
from overfly.tasks.selection import Selection
from overfly.tasks.sequels import images_meant, repeated, with_that_named
from overfly.tasks.study import Listener, Study
from overfly.tasks.unknown import plain_question

_NO_POSES = "Give two poses, each as x,y,z,roll,pitch,yaw: from 0,0,30,0,0,0 to 50,80,45,0,0,90."
# A reply that only says where a flight starts has no more words than this.
_START_WORDS = 5


class _Turn(NamedTuple):
    """A request, and for each image what `it` and `them` meant when it was made."""

    request: Request
    message: str
    referents: list[Selection | None]


class Thread:
    """Studies of some images, the ones that the talk is about, and the turn before."""

    def __init__(self, operations: Operations, scenes: Sequence[Scene], paper: bool) -> None:
        self.operations, self.paper = operations, paper
        self.studies = [Study(operations, scene) for scene in scenes]
        self.current = list(range(len(scenes)))
        self._turn: _Turn | None = None
        self._start: Query | None = None

    @property
    def study(self) -> Study:
        """The first of the images that the talk is about."""
        return self.studies[self.current[0]]

    def forget(self) -> None:
        """Drop what was said, and keep what was seen."""
        self._turn = self._start = None
        for study in self.studies:
            study.last, study.history = None, []

    def ask(self, message: str, region_px: Box | None, flight: Mapping[str, Any]) -> Answer:
        """Answer a message. `flight` has the options for a flight, should it ask for one."""
        names = [study.scene.name for study in self.studies]
        self.current = images_meant(message, names, self.current)
        request = self._understand(message)
        if request.verb == "same":
            request, message = self._again(request.query, message)
        if region_px:
            request = _within(request, region_px)
        self._turn = _Turn(request, message, [study.last for study in self.studies])
        if request.verb == "plan":
            self._start = request.start or self._start
            return self.plan(message, flight, request if request.queries else None)
        if request.verb == "decide":
            two = len(request.poses) == 2
            return self.decide(*request.poses) if two else self.study.decline("decide", _NO_POSES)
        if len(self.current) > 1 and request.verb != "help":
            return self._each(request, message)
        return respond(self.study, self._named(request, message), message, self.paper)

    def plan(
        self, words: str, options: Mapping[str, Any], request: Request | None = None
    ) -> Answer:
        """A flight over the current image, or over the photos of a sortie."""
        from overfly.tasks.plan import plan

        study, scenes = self.study, [self.studies[index].scene for index in self.current]
        started = options.get("start") is not None or options.get("start_px") is not None
        if request:
            start = request.start or (None if started else self._start)
            request = replace(self._named(request, words), start=start)
        # Left to scan a photo for itself, the task can also start from behind the camera.
        is_photo = isinstance(study.scene.place, CameraPlace) and not study.is_scanned
        shared = len(scenes) == 1 and not (self.paper or is_photo or study.scene.declined)
        answer = plan(
            self.operations,
            scenes,
            words,
            paper=self.paper,
            progress=study.listener.progress,
            request=request,
            inventory=study.inventory() if shared else None,
            see=self._see,
            **options,
        )
        target = answer.detections
        if shared and target and not (request and request.query.names == ("it",)):
            group, kinds = (study.last.group, study.last.kinds) if study.last else (None, None)
            study.last = Selection(target, tuple(target.counts), group=group, kinds=kinds)
        return answer

    def decide(self, start: Iterable[float], end: Iterable[float]) -> Answer:
        """Steps between two poses, with every image as a view on the way."""
        from overfly.tasks.decide import decide

        scenes, progress = [study.scene for study in self.studies], self.study.listener.progress
        return decide(self.operations, scenes, start, end, self.paper, progress, self._see)

    def _understand(self, message: str) -> Request:
        text, typed = normalise(message)
        if request := read_prompt(message, self.study.scene.size_px):
            return request
        earlier = self._turn and self._turn.request
        only_a_point = [len(numbers) for numbers in typed] == [2] and " to " not in f" {text} "
        if (
            earlier
            and earlier.verb == "plan"
            and only_a_point
            and len(text.split()) <= _START_WORDS
        ):
            return replace(earlier, start=Query(("point",), numbers=typed[0]))
        # An untuned model cannot route, and the paper's way needs no more than this.
        if self.paper and not part_path(self.operations.checkpoint.folder, "adapters").is_file():
            return Request("ask")
        return route(self.operations, message, verb_of_token(message), self.study.listener.add)

    def _again(self, change: Query, message: str) -> tuple[Request, str]:
        """The turn before with a change, and with `it` and `them` as they were then."""
        turn = self._turn
        request = repeated(turn and turn.request, change)
        if turn and not change.names and request.query.names in ((), ("them",), ("it",)):
            for study, referent in zip(self.studies, turn.referents, strict=False):
                study.last = referent
        if turn and request == turn.request:
            return request, turn.message
        return request, plain_question(request) if request.verb in ("any", "count") else message

    def _named(self, request: Request, message: str) -> Request:
        classes = [] if self.paper else self.study.searched
        return with_that_named(request, message, classes, self.study.last)

    def _each(self, request: Request, message: str) -> Answer:
        """One line for each image. The count is the sum, if every image has one."""
        if request.verb == "compare" and request.queries[1].names in ((), request.query.names):
            request = Request("count", request.queries[:1])
        listener, lines, answers = self.study.listener, [], []
        for study in (self.studies[index] for index in self.current):
            study.listener = quiet = Listener(progress=listener.progress)
            answers.append(respond(study, request, message, self.paper))
            listener.add(quiet)
            lines.append(f"{study.scene.name}: {answers[-1]}")
            listener.show("\n".join(lines))
        counts = [answer.count for answer in answers if answer.count is not None]
        return Answer(
            image=", ".join(answer.image for answer in answers),
            modality=answers[0].modality if len({a.modality for a in answers}) == 1 else None,
            task=request.task,
            answer="\n".join(lines),
            declined=answers[0].declined if all(answer.declined for answer in answers) else None,
            count=sum(counts) if len(counts) == len(answers) else None,
            estimate=any(answer.estimate for answer in answers) or None,
            truncated=any(answer.truncated for answer in answers) or None,
            each=answers,
        )

    def _see(self, scene: Scene) -> Sight:
        own = [study for study in self.studies if study.scene is scene]
        return own[0].see() if own else self.operations.see(scene)


def _within(request: Request, region_px: Box) -> Request:
    """The request, about a region only."""
    if request.verb in ("relate", "plan", "decide"):
        return request
    queries = tuple(
        replace(query, qualifiers=(*query.qualifiers, "the region option"))
        if query.region
        else replace(query, region="box", numbers=region_px)
        for query in request.queries or (Query(),)
    )
    return replace(request, queries=queries, boxes=(*request.boxes, region_px))
