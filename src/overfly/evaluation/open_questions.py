"""The exam of questions that no training label covers, with truths made by rule from the pixels."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from overfly.agent import Agent
from overfly.datasets.record import Record
from overfly.evaluation import pictures
from overfly.evaluation.exam import Case, Exam, Reply, Scores, percent
from overfly.imagery.scene import Scene
from overfly.tasks.prompts import DETAIL_PROMPT

# Each kind's question, and the words that give each of its answers.
_KINDS = {
    "colour": (
        "What is the main color of this image?",
        {
            "grey": "gr[ae]y|white|black|silver",
            "brown": "brown|tan|beige|yellow|orange",
            "green": "green",
            "blue": "blue|teal|turquoise",
        },
    ),
    "weather": (
        "Is the weather cloudy or clear?",
        {"clear": "clear|sunny", "cloudy": "cloudy|clouds|overcast|foggy|hazy"},
    ),
    "layout": ("Which side is darker, the left or the right?", {"left": "left", "right": "right"}),
    "detail": (DETAIL_PROMPT, {}),
}
# Pillow's hues, out of 256, at which brown, green and blue end.
_HUE_ENDS = (40, 115, 190)
_GREY_SATURATION = 25
_MAIN_SHARE = 0.6


class Open(Exam):
    """Colour, simulated cloud and a simulated shadow; and how much a description says."""

    baseline = "the same answer to every image: grey, clear, left, and one sentence"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        truths = {
            "colour": _main_colour(pictures.stored_picture(record)),
            "weather": rng.choice(["clear", "cloudy"]),
            "layout": rng.choice(["left", "right"]),
            "detail": "",
        }
        for kind, truth in truths.items():
            if truth is not None and self.wanted(kind):
                asked = {"question": _KINDS[kind][0], "kind": kind, "seed": rng.getrandbits(32)}
                yield Case(record, {"answer": truth}, asked)

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        shown = Scene.open(_altered(scene.read()[0], case), scene.modality)
        question = case.asked["question"]
        if not agent.paper:
            return agent.ask(shown, question).to_json()
        # The base was not taught the paper's ending for questions, and does better without it.
        operations = agent.operations
        return {"answer": operations.write(question, [operations.see(shown)], max_tokens=120).text}

    def guess(self, case: Case) -> Reply:
        return {"answer": next(iter(_KINDS[case.asked["kind"]][1]), "This is an aerial image.")}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        hits, details = defaultdict(list), []
        for case, reply in zip(cases, replies, strict=True):
            kind, said = case.asked["kind"], reply.get("answer", "")
            if kind == "detail":
                details.append(said)
            else:
                hits[kind].append(_first_named(said, _KINDS[kind][1]) == case.truth["answer"])
        scores: Scores = {f"accuracy, {kind}": percent(own) for kind, own in hits.items()}
        if details:
            sentences = [len(re.findall(r"\w[.!?](?:\s|$)", text)) for text in details]
            scores["sentences in a description"] = float(np.mean(sentences))
            scores["descriptions unlike any other"] = percent(
                [details.count(text) == 1 for text in details]
            )
        return scores


def _main_colour(picture: Image.Image) -> str | None:
    """The colour of most pixels, if there is one."""
    hue, saturation, _ = np.asarray(picture.resize((32, 32)).convert("HSV")).reshape(-1, 3).T
    names = np.array(["brown", "green", "blue", "brown"])[np.digitize(hue, _HUE_ENDS)]
    ((name, count),) = Counter(np.where(saturation < _GREY_SATURATION, "grey", names)).most_common(
        1
    )
    return str(name) if count > _MAIN_SHARE * len(hue) else None


def _altered(pixels: np.ndarray, case: Case) -> np.ndarray:
    (height, width, _), truth = pixels.shape, case.truth["answer"]
    if truth == "cloudy":
        cloud = Image.fromarray(pictures.blank("cloud", case.asked["seed"])).resize((width, height))
        cover = ((np.asarray(cloud)[..., None] - 110.0) / 90).clip(0, 1)
        return (pixels * (1 - cover) + 245 * cover).astype(np.uint8)
    if truth in ("left", "right"):
        shaded = (np.arange(width) < width / 2) == (truth == "left")
        return np.where(shaded[:, None], pixels // 4, pixels)
    return pixels


def _first_named(said: str, answers: dict[str, str]) -> str | None:
    pattern = "|".join(rf"\b(?P<{name}>{words})\b" for name, words in answers.items())
    found = re.search(pattern, said.lower())
    return found and found.lastgroup
