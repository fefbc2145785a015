"""What the detector's and the language side's ONNX exports share."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx


@contextmanager
def quiet() -> Iterator[None]:
    """The exporter and the quantiser warn of things that are no concern of a user's."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def drop_notes(graph: onnx.GraphProto) -> None:
    """Leave out the exporter's notes, which are large and name this machine's folders."""
    del graph.value_info[:]
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]
