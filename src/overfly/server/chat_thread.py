"""A stateless chat protocol over a stateful conversation."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from overfly.conversation import Conversation
from overfly.core.errors import InputError
from overfly.imagery.scene import Scene
from overfly.model.vocabulary import Vocabulary
from overfly.server.chat_request import PAPER_MODEL, ChatRequest, Picture, Turn
from overfly.server.replies import Json
from overfly.server.service import Service
from overfly.server.settings import MAX_JSON_BYTES
from overfly.server.shelf import share_of
from overfly.server.uploads import File, Uploads
from overfly.server.workers import Job

NO_IMAGE = "Attach an optical, SAR or infrared image, and ask me about it."
_NO_WORDS = "Describe this image."
# Of a chat that is not remembered, this many earlier turns are run again, for `it` and `them`.
_REPLAYED_TURNS = 8
_DISK_BYTES = 20 * MAX_JSON_BYTES


class Reply(NamedTuple):
    """`answer` is the line of `--json`, with its boxes and waypoints."""

    text: str
    cut_short: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    answer: Json | None = None


class Chat:
    """The conversation that some messages add up to."""

    def __init__(self, service: Service, request: ChatRequest) -> None:
        self._operations, self._modality = service.agent.operations, request.given_modality
        self._paper = service.agent.paper or request.model == PAPER_MODEL
        self._uploads = Uploads(service.scratch)
        self._scenes: dict[str, Scene] = {}
        self.conversation: Conversation | None = None

    @property
    def share(self) -> float:
        """How much of the shelf it fills."""
        return share_of(self._scenes.values(), self._uploads.size_bytes / _DISK_BYTES)

    def show(self, pictures: Sequence[Picture]) -> None:
        """Turn to some images. One that is sent again is the same image."""
        scenes = list(dict.fromkeys(map(self._scene_of, pictures)))
        if self.conversation is None:
            if scenes:
                self.conversation = Conversation(self._operations, scenes, self._paper)
            return
        for scene in scenes:
            if scene not in self.conversation.scenes:
                self.conversation.add(scene)
            elif len(scenes) == 1:
                self.conversation.show(self.conversation.scenes.index(scene))

    def replay(self, turns: Sequence[Turn], job: Job) -> None:
        """Catch up with earlier turns. One that failed then changes nothing now."""
        for age, turn in zip(range(len(turns), 0, -1), turns, strict=True):
            self.show(turn.pictures)
            if self.conversation and turn.text and age <= _REPLAYED_TURNS:
                job.progress("Recalling the conversation", len(turns) - age, len(turns))
                with suppress(InputError):
                    self.conversation.ask(turn.text, progress=job.progress)

    def answer(self, turn: Turn, max_tokens: int | None, job: Job) -> Reply:
        """Answer a turn that has an image, or follows one."""
        self.show(turn.pictures)
        conversation = self.conversation
        assert conversation is not None
        speech = _Speech(self._operations.backbone.vocabulary, max_tokens, job.on_text)
        before = conversation.prompt_tokens
        answer = conversation.ask(turn.text or _NO_WORDS, speech.say, job.progress)
        cut_short = speech.cut_short or bool(answer.truncated)
        prompt_tokens = conversation.prompt_tokens - before
        return Reply(speech.text, cut_short, prompt_tokens, speech.tokens, answer.to_json())

    def close(self) -> None:
        """Delete its images."""
        for scene in self._scenes.values():
            scene.close()
        self._uploads.close()

    def _scene_of(self, picture: Picture) -> Scene:
        if picture.digest not in self._scenes:
            name = f"image {len(self._scenes) + 1}"
            path = self._uploads.save(File.holding(name, picture.content))
            self._scenes[picture.digest] = Scene.open(path, self._modality, name=name)
        return self._scenes[picture.digest]


def reply_to(service: Service, request: ChatRequest, turns: Sequence[Turn], job: Job) -> Reply:
    """Carry on from the turn before if it is remembered, so that no image is scanned twice."""
    *earlier, last = turns
    known = service.chats.take(request.key(earlier))
    chat = known or Chat(service, request)
    try:
        chat.replay([] if known else earlier, job)
        reply = chat.answer(last, request.max_completion_tokens or request.max_tokens, job)
    except BaseException:
        chat.close()
        raise
    service.chats.put(request.key(turns), chat, evict=True)
    return reply


class _Speech:
    """Counts the tokens of an answer, and passes on no more than the client allows."""

    def __init__(
        self, vocabulary: Vocabulary, max_tokens: int | None, on_text: Callable[[str], None]
    ) -> None:
        self._vocabulary, self._max_tokens, self._on_text = vocabulary, max_tokens, on_text
        self.text, self.tokens, self.cut_short = "", 0, False

    def say(self, piece: str) -> None:
        ids = self._vocabulary.spell(piece)
        if self._max_tokens and self.tokens + len(ids) > self._max_tokens:
            ids, self.cut_short = ids[: self._max_tokens - self.tokens], True
            piece = self._vocabulary.decode(ids)
        self.text, self.tokens = self.text + piece, self.tokens + len(ids)
        self._on_text(piece)
