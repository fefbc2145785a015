import pytest

from overfly.core.errors import SetupError
from overfly.engines.cache import MAX_ENTRIES, cache_folder, cached


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OVERFLY_CACHE", str(tmp_path / "cache"))


def build(folder):
    (folder / "graph").write_text("whole")


def load(folder):
    return (folder / "graph").read_text()


def interrupted(folder):
    (folder / "graph").write_text("half")
    raise KeyboardInterrupt


def test_an_interrupted_build_is_never_served_and_a_whole_one_is_never_repeated():
    with pytest.raises(KeyboardInterrupt):
        cached("decoder-1", interrupted, load)
    assert cached("decoder-1", build, load) == "whole"
    assert cached("decoder-1", interrupted, load) == "whole"
    assert [path.name for path in cache_folder().iterdir() if path.is_dir()] == ["decoder-1"]


def test_the_cache_does_not_grow_for_ever():
    for number in range(MAX_ENTRIES + 3):
        cached(f"decoder-{number}", build, load)
    assert len(list(cache_folder().glob("decoder-*"))) == MAX_ENTRIES


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    with pytest.raises(SetupError, match="OVERFLY_CACHE"):
        cached("decoder-1", build, load)
