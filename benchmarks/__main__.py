"""Run benchmarks one after another, and print a Markdown table."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.timing import HEADER, cache_bytecode

NAMES = ["scan", "detect_command", "large_scene", "caption", "ask", "load"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--peers", type=Path, required=True, help="the peers' environment")
    arguments = parser.parse_args()
    python = arguments.peers.absolute() / "bin" / "python"
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if not python.is_file():
        parser.error(f"{python} is missing. docs/speed.md says how to install the peers")
    cache_bytecode()
    print(HEADER)
    for name in arguments.names or NAMES:
        for row in import_module(f"benchmarks.{name}").run(python):
            print(row, flush=True)


main()
