from importlib.resources import files

import pytest
from llguidance import LLMatcher, LLTokenizer

from overfly.tasks.route_grammar import grammar
from overfly.tasks.route_text import parse_route, write_route
from overfly.tasks.routing import normalise


def wordings(split):
    text = (files("overfly.evaluation") / f"wordings-{split}.tsv").read_text(encoding="utf-8")
    pairs = (line.split("\t") for line in text.splitlines() if not line.startswith("#"))
    return {normalise(message)[0]: route for message, route in pairs}


@pytest.mark.parametrize("split", ["val", "test"])
def test_the_router_is_able_to_write_every_expected_route(split):
    tokenizer = LLTokenizer("byte")
    for message, route in wordings(split).items():
        matcher = LLMatcher(tokenizer, grammar(message), log_level=0)
        assert matcher.consume_tokens(list(route.encode())) and matcher.is_accepting(), message
        assert write_route(parse_route(route)) == route


def test_the_splits_share_no_wording():
    assert len(wordings("test")) >= 300
    assert not wordings("test").keys() & wordings("val").keys()
