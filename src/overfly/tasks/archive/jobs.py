"""One job per image of some files, folders and object-store prefixes."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from overfly.core.errors import InputError
from overfly.imagery.sources import SUFFIXES, is_url, list_images

_STORES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}


@dataclass(frozen=True)
class Job:
    """An absolute path or a URL, a name that no other job has, and where to put a preview."""

    source: Path | str
    name: str
    preview: Path | None = None


def list_jobs(entries: Iterable[str]) -> list[Job]:
    """Each image once. Its name is the file's, with as many folders as tell it from the rest."""
    sources = list_images(url for entry in entries for url in _list_store(entry))
    sources = list(dict.fromkeys(s if is_url(s) else Path(os.path.abspath(s)) for s in sources))  # noqa: PTH100
    # A URL's query may hold a signature, which must stay out of results.
    paths = [s.parts if isinstance(s, Path) else s.split("?")[0].split("/") for s in sources]
    names = [parts[-1] for parts in paths]
    for depth in range(2, max(map(len, paths), default=0) + 1):
        uses = Counter(names)
        names = [
            "/".join(parts[-depth:]) if uses[name] > 1 else name
            for name, parts in zip(names, paths, strict=True)
        ]
    return [Job(source, name) for source, name in zip(sources, names, strict=True)]


def with_previews(jobs: list[Job], path: Path) -> list[Job]:
    """Several images each add their name to `path`, or get a file in it if it is a folder."""
    from overfly.exports.drawing import check_format

    names = [job.name.replace("/", "-") for job in jobs]
    stems = [Path(name).stem for name in names]
    stems = stems if len(set(stems)) == len(stems) else names
    if path.is_dir() or not path.suffix:
        previews = [path / f"{stem}-preview.jpg" for stem in stems]
    else:
        check_format(path)
        previews = [path.with_stem(f"{path.stem}-{stem}") for stem in stems] if jobs[1:] else [path]
    return [replace(job, preview=to.absolute()) for job, to in zip(jobs, previews, strict=True)]


def _list_store(entry: str) -> list[str]:
    """The images under a bucket or prefix. Any other entry stands for itself."""
    scheme, _, rest = entry.partition("://")
    if scheme.lower() not in _STORES or Path(rest.partition("/")[2]).suffix.lower() in SUFFIXES:
        return [entry]
    from pyogrio import vsi_listtree

    root = _STORES[scheme.lower()]
    try:
        files = vsi_listtree(root + rest.rstrip("/"))
    except OSError:
        files = []
    found = [file.removeprefix(root) for file in files if Path(file).suffix.lower() in SUFFIXES]
    if not found:
        raise InputError(f"Found no images under {entry}. Check the prefix and your credentials.")
    return [f"{scheme}://{file}" for file in sorted(found)]
