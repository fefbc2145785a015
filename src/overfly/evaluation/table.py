"""The scores of a row, and the one table that shows them."""

from collections.abc import Sequence
from typing import Literal

from overfly.core.config import Strict
from overfly.datasets.record import Split
from overfly.evaluation.exam import Scores

BASELINE = "baseline"


class Result(Strict):
    """One row's scores, by column: the baseline's, then each way's."""

    format_version: Literal[1] = 1
    row: str
    split: Split
    images: int
    cases: int
    baseline: str
    scores: dict[str, Scores]


def table(results: Sequence[Result]) -> str:
    """Markdown that also lines up in a terminal, then the baselines and what was not measured."""
    columns = list(dict.fromkeys(column for result in results for column in result.scores))
    lines = [["row", "split", "cases", "measure", *columns]]
    baselines: dict[str, list[str]] = {}
    missing: dict[str, None] = {}
    for result in results:
        head = [result.row, result.split, f"{result.cases:,}"]
        baselines.setdefault(result.baseline, []).append(result.row)
        for name in dict.fromkeys(name for scores in result.scores.values() for name in scores):
            values = [result.scores.get(column, {}).get(name) for column in columns]
            missing |= {
                f"- {name} was not measured: {v}.": None for v in values if isinstance(v, str)
            }
            lines.append([*head, name, *(_cell(name, value) for value in values)])
            head = [""] * len(head)
    notes = [f"- Baseline of {', '.join(rows)}: {what}." for what, rows in baselines.items()]
    return "\n".join([*aligned(lines), "", *notes, *missing])


def aligned(lines: list[list[str]]) -> list[str]:
    """A Markdown table whose first line is its head."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]


def _cell(name: str, value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return "" if value is None else "n/a"
    return f"{value:.3f}" if "per image" in name else f"{value:.1f}"
