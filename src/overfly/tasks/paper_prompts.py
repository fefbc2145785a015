"""The paper's own prompts and task tokens, as a user may type them."""

import re

from overfly.core.pose import Pose
from overfly.dialect import perception, tokens
from overfly.dialect.boxes import Size, read_boxes
from overfly.dialect.flights import read_poses
from overfly.tasks.query import Query, Request, Verb

_VERB_OF_TOKEN: dict[str, Verb] = {
    tokens.NAVIGATION: "plan",
    tokens.DECISION: "decide",
    tokens.DECOMPOSITION: "decompose",
    tokens.REASONING: "relate",
}
_FIXED = {
    perception.DETECT_PROMPT: Request("find", (Query(("all",)),)),
    perception.CAPTION_PROMPT: Request("caption"),
    perception.CLASSIFY_PROMPT: Request("classify"),
}


def verb_of_token(message: str) -> Verb | None:
    """The task that a token in the message names."""
    return next((verb for token, verb in _VERB_OF_TOKEN.items() if token in message), None)


def read_prompt(message: str, size_px: Size) -> Request | None:
    """The request in one of the paper's templates, whose boxes are on its scale; else None."""
    for prompt, request in _FIXED.items():
        if re.findall(r"\w+", prompt.lower()) == re.findall(r"\w+", message.lower()):
            return request
    verb = verb_of_token(message)
    typed = tuple(map(tuple, read_boxes(" ".join(tokens.spans("det", message)), size_px).tolist()))
    poses = read_poses(" ".join(tokens.spans("pose", message))).tolist()
    if verb in ("relate", None) and len(typed) == 2:
        return Request("relate", tuple(Query(("box",), numbers=box) for box in typed), boxes=typed)
    if verb in ("decompose", None) and len(typed) == 1:
        return Request("decompose", (Query(region="box", numbers=typed[0]),), boxes=typed)
    if verb in ("decide", None) and len(poses) == 2:
        return Request("decide", poses=tuple(Pose(*pose) for pose in poses))
    return Request("plan") if verb == "plan" and poses else None
