"""`overfly demo`."""

from pathlib import Path
from typing import Annotated

import typer

from overfly.cli.options import ModelOption
from overfly.cli.output import show_progress

FolderOption = Annotated[
    Path, typer.Option("-o", "--output", metavar="DIR", help="Where to write the files.")
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Another coast, with other ships.")]


def demo(
    folder: FolderOption = Path("overfly-demo"), seed: SeedOption = 0, model: ModelOption = None
) -> None:
    """Find the ships in a simulated SAR harbour, and answer questions about them."""
    from overfly.agent import Agent
    from overfly.demo import run_demo

    with show_progress() as progress:
        for paragraph in run_demo(Agent(model), folder, seed, progress):
            progress("", 0, 0)  # Clears the line of progress.
            print(paragraph, end="\n\n", flush=True)
