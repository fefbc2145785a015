"""The language side on ONNX Runtime, in 8 bits: the default on a CPU."""

import hashlib
import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from google.protobuf.message import DecodeError
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf

from overfly.core.arrays import Floats, Ints, Pixels
from overfly.core.checkpoint import Checkpoint
from overfly.core.modality import Modality
from overfly.core.parallel import cores
from overfly.core.progress import Progress
from overfly.engines.cache import cache_folder, cached
from overfly.engines.language import Pass
from overfly.engines.weights import PATCH_EMBEDDING, Weights
from overfly.model.backbone import Backbone
from overfly.model.parts import GRAPHS, Graph, graph_path, misfit, part_path, read_part

# Raise it with any change to how graphs are bound.
_BINDING_VERSION = 4
_PROBE = "probe.onnx"
_UNUSABLE = DecodeError, KeyError, Fail, InvalidArgument, InvalidProtobuf


class Cache:
    """Keys and values that the decoder updates in place, in arrays that double when full."""

    def __init__(self, session: InferenceSession) -> None:
        self.binding = session.io_binding()
        self._shapes = {i.name: i.shape for i in session.get_inputs() if "cache" in i.name}
        self._arrays: dict[str, Floats] = {}
        self._room = 0

    def reserve(self, tokens: int) -> None:
        """Make room for so many positions."""
        if tokens <= self._room:
            return
        room = max(128, 1 << (tokens - 1).bit_length())
        for name, (_, heads, _, width) in self._shapes.items():
            array = np.zeros((1, heads, room, width), np.float32)
            if self._room:
                array[:, :, : self._room] = self._arrays[name]
            self._arrays[name] = array
            value = onnxruntime.OrtValue.ortvalue_from_numpy(array)
            self.binding.bind_ortvalue_input(name, value)
            self.binding.bind_ortvalue_output(f"next_{name}", value)
        self._room = room


class OnnxEngine:
    """Binds each graph when it is first needed. Those bound before start loading at once."""

    def __init__(
        self, checkpoint: Checkpoint, backbone: Backbone, graphs: Path, progress: Progress
    ) -> None:
        self._checkpoint, self._graphs, self._progress = checkpoint, graphs, progress
        self._weights = Weights(checkpoint, backbone)
        self._embeddings = read_part(checkpoint.folder, "embeddings")
        self._trajectory = read_part(checkpoint.folder, "trajectory")
        self._sessions: dict[Graph, InferenceSession] = {}
        self._locks = {graph: threading.Lock() for graph in GRAPHS}
        if _threads() != 1:
            for graph in ("decoder", "encoder"):
                threading.Thread(target=self._preload, args=[graph]).start()

    def encode(self, views: Pixels, modality: Modality) -> tuple[Floats, Floats]:
        session, embedding = self._session("encoder"), self._patch_embedding(modality)
        outputs = [session.run(None, {"views": view[None], **embedding}) for view in views]
        tokens, pooled = map(np.concatenate, zip(*outputs, strict=True))
        return tokens, pooled

    def embed(self, ids: Ints) -> Floats:
        return self._weights.embed(ids)

    def new_cache(self) -> Cache:
        return Cache(self._session("decoder"))

    def extend(self, cache: Cache, step: Pass) -> tuple[Floats, Floats]:
        count, kept = len(step.embeds), int(step.positions[0])
        bias = np.zeros((1, 1, count, kept + count), np.float32)
        if step.visible is not None:
            bias[..., kept:] = np.where(step.visible, 0, -1e9)
        cache.reserve(kept + count)
        inputs = {
            "embeds": step.embeds[None],
            "positions": step.positions[None],
            "bias": bias,
            "wanted": step.wanted,
            "length": np.array(kept + count, np.int32),
        }
        for name, array in inputs.items():
            cache.binding.bind_cpu_input(name, array)
        session = self._session("decoder")
        outputs = []
        for output in session.get_outputs()[:2]:
            outputs.append(np.empty((len(step.wanted), output.shape[1]), np.float32))
            value = onnxruntime.OrtValue.ortvalue_from_numpy(outputs[-1])
            cache.binding.bind_ortvalue_output(output.name, value)
        session.run_with_iobinding(cache.binding)
        return outputs[0], outputs[1]

    def fly(self, inputs: list[Floats], memory: Floats | None) -> tuple[Floats, Floats]:
        session = self._session("trajectory")
        *given, state = session.get_inputs()[: len(inputs) + 1]
        shapes = {item.name: tuple(item.shape) for item in session.get_inputs()[len(inputs) + 1 :]}
        if shapes != {name: array.shape for name, array in self._trajectory.items()}:
            raise misfit(part_path(self._checkpoint.folder, "trajectory"))
        feed = {item.name: array for item, array in zip(given, inputs, strict=True)}
        feed[state.name] = np.zeros(state.shape, np.float32) if memory is None else memory
        pose, following = session.run(None, feed | self._trajectory)
        return pose, following

    def _patch_embedding(self, modality: Modality) -> dict[str, Floats]:
        """An input of the encoder, so that one bound graph serves every modality and checkpoint."""
        owner = "shared" if self._checkpoint.config.language.shared_embedding else modality
        feed = {}
        for name in ("weight", "bias"):
            base = self._weights[f"{PATCH_EMBEDDING}.{name}"]
            own = self._embeddings.get(f"{owner}.{name}") if self._embeddings else base
            if own is None or own.shape != base.shape:
                raise misfit(part_path(self._checkpoint.folder, "embeddings"))
            feed[f"embedding.{name}"] = own
        return feed

    def _session(self, graph: Graph) -> InferenceSession:
        with self._locks[graph]:
            if graph not in self._sessions:
                self._sessions[graph] = self._load(graph)
            return self._sessions[graph]

    def _preload(self, graph: Graph) -> None:
        # A failure comes again, and is reported, when the graph is needed.
        with suppress(Exception):
            if (cache_folder() / self._key(graph)).is_dir():
                self._session(graph)

    def _load(self, graph: Graph) -> InferenceSession:
        source = graph_path(self._graphs, graph)

        def build(folder: Path) -> None:
            from overfly.engines.binding import bind, write_probe

            bind(graph, source, self._weights, folder / source.name, self._progress)
            write_probe(folder / _PROBE)

        def load(folder: Path) -> InferenceSession:
            return _open(folder / source.name, unsigned=_overflows(folder / _PROBE))

        try:
            return _open(source) if graph == "trajectory" else cached(self._key(graph), build, load)
        except _UNUSABLE as error:
            raise misfit(source) from error

    def _key(self, graph: Graph) -> str:
        """Differs whenever the bound graph would."""
        weights = self._weights
        files = [(path.resolve(), path.stat().st_mtime_ns) for path in weights.base_files]
        digest = hashlib.sha256(repr((_BINDING_VERSION, files)).encode())
        digest.update(graph_path(self._graphs, graph).read_bytes())
        if graph == "decoder" and weights.adapters_path.is_file():
            digest.update(weights.adapters_path.read_bytes() + repr(weights.lora_scale).encode())
        return f"{graph}-{digest.hexdigest()[:24]}"


def _open(path: Path, unsigned: bool = False) -> InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = _threads()
    # The encoder's idle workers would spin on the decoder's cores, and the reverse.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # On a busy machine, a worker that spins for long keeps the one that it waits for off the core.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "300")
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
    return InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _overflows(probe: Path) -> bool:
    """With AVX2 alone, signed 8-bit weights overflow. Unsigned ones do not, but are slower.

    Asked at every load, since a cache can be built on one machine and used on another.
    """
    (sums,) = _open(probe).run(None, {"x": np.full((4, 64), 255, np.uint8)})
    return bool((sums != 64 * 255 * 127).any())


def _threads() -> int:
    """ONNX Runtime's own choice, 0, takes every physical core: even those that we may not use."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return int(asked)
    return cores() if cores() != os.cpu_count() else 0
