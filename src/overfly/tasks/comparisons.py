"""Whether a question about numbers wants a yes or a no, and which. The numbers are always given."""

import operator
import re
from collections.abc import Callable

from overfly.core.words import NUMBER_WORDS

Test = Callable[[int, int], bool]

_OPEN = re.compile(r"\b(which|how|what|or|ratio|compare|contrast|vs|versus|twice|times|half as)\b")
_ORDERS: dict[str, Test] = {
    "at least|no fewer|no less": operator.ge,
    "at most|no more": operator.le,
    "equal|same|as many|exactly": operator.eq,
    "fewer|less|lower|smaller|rarer|under": operator.lt,
    "more|greater|higher|larger|outnumber|exceed|over": operator.gt,
}
_ORDER = "|".join(f"({words})" for words in _ORDERS)
_NUMBER = rf"(?P<number>\d+|{'|'.join(NUMBER_WORDS)})"
_THRESHOLD = re.compile(rf"\b(?:there|see|have|find) (?:{_ORDER})(?: than)? {_NUMBER} (?!%)")
# A comparative before a number is about size or distance, not about the two sets.
_BETWEEN_SETS = re.compile(rf"\b(?:{_ORDER})s?\b(?! (?:than )?\d| half| left| right| part)")
_UNIT = re.compile(r"(k?m|(kilo)?met(er|re)s?|f(ee)?t|px|pixels|mi(les)?|nm|yards)\b")


def order_test(message: str) -> Test | None:
    """What a yes or no question asks of two counts; None for any other question."""
    text = message.lower()
    match = _BETWEEN_SETS.search(text)
    return _test(match) if match and not _OPEN.search(text) else None


def order_verdict(message: str, first: int, second: int) -> str | None:
    """`Yes.` or `No.` to such as "are there more ships than bridges?"."""
    test = order_test(message)
    return test and _yes_no(test(first, second))


def count_verdict(message: str, count: int) -> str | None:
    """`Yes.` or `No.` to such as "are there more than five ships?"."""
    text = message.lower()
    match = _THRESHOLD.search(text)
    if not match or _OPEN.search(text) or _UNIT.match(text, match.end()):
        return None
    number = match["number"]
    return _yes_no(
        _test(match)(count, int(number) if number.isdigit() else NUMBER_WORDS.index(number))
    )


def _test(match: re.Match[str]) -> Test:
    return next(
        test for test, words in zip(_ORDERS.values(), match.groups(), strict=False) if words
    )


def _yes_no(truth: bool) -> str:
    return "Yes." if truth else "No."
