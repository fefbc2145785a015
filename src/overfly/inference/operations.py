"""The five operations that every task is written in."""

import logging
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from overfly.core.arrays import Box, Floats
from overfly.core.checkpoint import Checkpoint
from overfly.core.detections import Detections
from overfly.core.errors import InputError, SetupError
from overfly.core.progress import Progress, silent
from overfly.dialect import flights
from overfly.dialect.tokens import TRAJECTORY
from overfly.engines.dense import DetectorEngine
from overfly.engines.language import EngineName, LanguageEngine, open_engine
from overfly.imagery.scene import Scene
from overfly.inference.choose import score
from overfly.inference.context import Contexts
from overfly.inference.grammar import Rules
from overfly.inference.prompt import History, lay_out
from overfly.inference.see import Heads, Sight, read_views
from overfly.inference.write import Tokens, Writing, decode, picker
from overfly.model.backbone import Backbone, open_backbone
from overfly.model.parts import part_path

_log = logging.getLogger(__name__)


class _Language(NamedTuple):
    backbone: Backbone
    engine: LanguageEngine
    heads: Heads
    rules: Rules


class Operations:
    """One checkpoint at work. Each model loads when first needed, and threads may share it."""

    def __init__(
        self, checkpoint: Checkpoint, engine: EngineName = "auto", progress: Progress = silent
    ) -> None:
        """`progress` hears of the one-time preparation of the language model."""
        self.checkpoint = checkpoint
        self.config = checkpoint.config
        self.progress = progress
        self._engine_name = engine
        self._detector: DetectorEngine | None = None
        self._loaded: _Language | None = None
        self._loading = threading.Lock()
        self._text_contexts = Contexts(4)

    @property
    def detector(self) -> DetectorEngine:
        """The engine of `find`."""
        if self._detector is None:
            from overfly.engines.onnx_detector import OnnxDetector

            self._detector = OnnxDetector(self.checkpoint)
        return self._detector

    @property
    def backbone(self) -> Backbone:
        """The base model's tiling and chat format."""
        return self._language.backbone

    @property
    def engine(self) -> LanguageEngine:
        """The engine of the other four operations."""
        return self._language.engine

    @property
    def can_fly(self) -> bool:
        """Whether the checkpoint has a trained trajectory decoder."""
        trained = part_path(self.checkpoint.folder, "trajectory").is_file()
        return trained and self.config.language.trajectory_decoder

    @property
    def _language(self) -> _Language:
        with self._loading:
            if self._loaded is None:
                backbone = open_backbone(self.config.language)
                if not part_path(self.checkpoint.folder, "adapters").is_file():
                    _log.warning("This checkpoint has no trained adapters: using the untuned base.")
                engine = open_engine(
                    self.checkpoint, backbone, self._engine_name, lambda *done: self.progress(*done)
                )
                self._loaded = _Language(backbone, engine, Heads(self.checkpoint), Rules(backbone))
            return self._loaded

    def see(self, scene: Scene, tiles: int | None = None, xyxy_px: Box | None = None) -> Sight:
        """Encode a scene or a region, in at most `tiles` tiles: by default, as it was trained."""
        backbone, engine, heads, _ = self._language
        views, grid = read_views(scene, backbone, tiles or self.config.language.tiles, xyxy_px)
        tokens, pooled = engine.encode(views, scene.modality)
        scenes = heads.scenes(pooled[0], scene.modality)
        return Sight(tokens, grid, scenes, heads.contents(pooled[0]))

    def write(
        self,
        prompt: str,
        sights: Sequence[Sight] = (),
        history: History = (),
        grammar: str | None = None,
        max_tokens: int = 256,
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> Writing:
        """Respond, after earlier (prompt, response) turns, within any Lark grammar given."""
        backbone, engine, _, rules = self._language
        read = lay_out(backbone, prompt, sights, history, max_tokens)
        rule = rules.rule(grammar)

        def tokens() -> Tokens:
            with self._contexts(sights).borrow(engine, read) as context:
                yield from decode(context, read, rule, picker(temperature, seed))

        room = backbone.context_tokens - len(read.keys)
        return Writing(tokens(), backbone, len(read.keys), min(max_tokens, room))

    def choose(
        self, prompt: str, sights: Sequence[Sight], options: Sequence[str], history: History = ()
    ) -> Floats:
        """The probability of each option as the whole response. They sum to 1."""
        backbone, engine, _, _ = self._language
        ids = [backbone.response_ids(option) for option in options]
        longest = max(map(len, ids))
        if longest > backbone.context_tokens // 4:
            raise InputError(f"An option is {longest:,} tokens long. Give a short name for each.")
        read = lay_out(backbone, prompt, sights, history, longest)
        with self._contexts(sights).borrow(engine, read) as context:
            return score(context, read, ids)

    def find(self, scene: Scene, *arguments: Any, **options: Any) -> Detections:
        """Scored boxes. The arguments after the scene are those of `inference.find.find`."""
        from overfly.inference.find import find

        engine = self.detector
        assert self.config.detector is not None
        return find(scene, engine, self.config.detector, *arguments, **options)

    def fly(
        self, sight: Sight, prompt: str, response: str, start: ArrayLike, goal: ArrayLike
    ) -> Floats:
        """The (n, 6) poses after `start` that a response's `<trajectory>` token stands for."""
        if not self.can_fly:
            raise SetupError(
                f"The checkpoint {self.checkpoint.folder} has no trained trajectory decoder. "
                "Use the bundled weights, or train one."
            )
        backbone, engine, _, _ = self._language
        ids = backbone.response_ids(response[: response.rindex(TRAJECTORY)] + TRAJECTORY)[:-1]
        read = lay_out(backbone, prompt, [sight], (), len(ids))
        read = read._replace(keys=np.r_[read.keys, ids])
        with sight.contexts.borrow(engine, read) as context:
            hidden, _ = context.read(read)
        given = [_row(values) for values in (hidden, sight.tokens[0].mean(axis=0), goal)]
        memory = None

        def step(previous: Floats) -> Floats:
            nonlocal memory
            pose, memory = engine.fly([*given, _row(previous)], memory)
            return pose[0]

        return flights.roll_out(step, start)

    def _contexts(self, sights: Sequence[Sight]) -> Contexts:
        return sights[0].contexts if sights else self._text_contexts


def _row(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float32)[None]
