"""The paper's prompts and responses for detection, captions, classification and questions."""

import re
from collections import Counter

import numpy as np

from overfly.core.detections import Detections
from overfly.dialect.boxes import Size, read_boxes, write_boxes
from overfly.dialect.tokens import span_pattern, wrap

DETECT_PROMPT = (
    "Detect all objects shown in the remote sensing image and describe using horizontal "
    "bounding boxes (HBBs)."
)
CAPTION_PROMPT = "Please provide a short depiction of the picture:"
CLASSIFY_PROMPT = "Please output the scene corresponding to the image:"
QUESTION_ENDING = "The answer to this question is"

# The closing token is missing from a response that was cut short.
_GROUP = re.compile(rf"{span_pattern('ref')}\s*<\|det\|>([^<]*)")


def question_prompt(question: str) -> str:
    """The prompt for a visual question."""
    return question if question.endswith(QUESTION_ENDING) else f"{question} {QUESTION_ENDING}"


def write_short(answer: str) -> str:
    """A label or the answer to a question, as the paper writes them."""
    return f"{answer}."


def read_short(response: str) -> str:
    """The label or answer in a response."""
    return response.strip().removesuffix(".")


def write_objects(objects: Detections, size_px: Size) -> str:
    """Each class with its count and its boxes, in the order in which classes first appear."""
    return ", ".join(
        f"{count} {wrap('ref', label)}"
        + write_boxes(objects.xyxy_px[objects.labels == label], size_px)
        for label, count in Counter(objects.labels.tolist()).items()
    )


def read_objects(text: str, size_px: Size) -> Detections:
    """Every named box in a text, once each. Text carries no scores, so all are 1."""
    found = dict.fromkeys(
        (label.strip(), *box)
        for label, group in _GROUP.findall(text)
        for box in read_boxes(group, size_px).tolist()
        if box[0] < box[2] and box[1] < box[3]
    )
    xyxy_px = np.array([row[1:] for row in found], float).reshape(-1, 4)
    return Detections(xyxy_px, np.array([row[0] for row in found], str), np.ones(len(found)))


def write_detection(objects: Detections, size_px: Size) -> str:
    """The response to `DETECT_PROMPT`."""
    verb = "is" if len(objects) == 1 else "are"
    return f"There {verb} {write_objects(objects, size_px) or 'no objects'} in the image."
