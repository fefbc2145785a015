"""BLEU, METEOR, ROUGE-L, CIDEr and SPICE, from COCO's reference implementations."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from overfly.evaluation.exam import Scores

_Sentences = dict[int, list[str]]
_NO_JAVA = "needs Java"
_NO_PARSER = "needs Java 8 and CoreNLP 3.6: run `python -m pycocoevalcap.spice.get_stanford_models`"


def text_scores(references: Sequence[Sequence[str]], texts: Sequence[str]) -> Scores:
    """Each times 100. Without Java, the names say that the words were split another way."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    java = shutil.which("java")
    words = iter(_tokenised([*texts, *(text for own in references for text in own)], java))
    said = {index: [next(words)] for index in range(len(texts))}
    true = {index: [next(words) for _ in own] for index, own in enumerate(references)}
    bleus = Bleu(4).compute_score(true, said, verbose=0)[0]
    measured = {f"BLEU-{n}": bleu for n, bleu in enumerate(bleus, 1)}
    measured["ROUGE-L"] = Rouge().compute_score(true, said)[0]
    measured["CIDEr"] = Cider().compute_score(true, said)[0]
    if not java:
        loose: Scores = {f"{name} (no PTB tokeniser)": 100 * v for name, v in measured.items()}
        return loose | dict.fromkeys([*measured, "METEOR", "SPICE"], _NO_JAVA)
    measured["METEOR"] = _meteor().compute_score(true, said)[0]
    return {name: 100 * value for name, value in measured.items()} | {"SPICE": _spice(true, said)}


def _tokenised(texts: list[str], java: str | None) -> list[str]:
    """The library's own wrapper writes into its install folder, which may be read-only."""
    from pycocoevalcap.tokenizer import ptbtokenizer as ptb

    if not java:
        return [" ".join(re.findall(r"\w+(?:-\w+)*", text.lower())) for text in texts]
    jar = Path(ptb.__file__).with_name(ptb.STANFORD_CORENLP_3_4_1_JAR)
    command = [java, "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    lines = subprocess.run(
        [*command, "-preserveLines", "-lowerCase"],
        input="".join(" ".join(text.replace("|", " ").split()) + " .\n" for text in texts),
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout.split("\n")[: len(texts)]
    return [" ".join(w for w in line.split() if w not in ptb.PUNCTUATIONS) for line in lines]


@cache
def _meteor() -> Any:
    """One process for all rows, since it takes seconds to load its paraphrases."""
    from pycocoevalcap.meteor.meteor import Meteor

    return Meteor()


def _spice(true: _Sentences, said: _Sentences) -> float | str:
    from pycocoevalcap.spice import spice

    # Without its parser, the library would start a download of 400 MB.
    if not (Path(spice.__file__).parent / "lib" / "stanford-corenlp-3.6.0.jar").exists():
        return _NO_PARSER
    try:
        with redirect_stdout(sys.stderr):
            return 100 * spice.Spice().compute_score(true, said)[0]
    except subprocess.CalledProcessError:
        return _NO_PARSER
