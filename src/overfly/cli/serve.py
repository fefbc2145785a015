"""`overfly serve`."""

from pathlib import Path
from typing import Annotated

import typer

from overfly.cli.options import ModelOption, PaperOption
from overfly.server.settings import Settings


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port; 0 takes any that is free.")
    ] = Settings.port,
    host: Annotated[
        str, typer.Option(help="The address. Any but loopback needs an API key.")
    ] = Settings.host,
    api_key: Annotated[
        str | None, typer.Option(envvar="OVERFLY_API_KEY", help="Demand this of every visitor.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="Images that visitors may open without uploading them.")
    ] = None,
    max_upload_mb: Annotated[
        int, typer.Option(min=1, help="The largest upload.")
    ] = Settings.max_upload_mb,
    queue: Annotated[
        int, typer.Option(min=1, help="Requests in hand at once; more are answered with 429.")
    ] = Settings.queue,
    model: ModelOption = None,
    paper: PaperOption = False,
) -> None:
    """Serve the web page, and an API that OpenAI's clients can use."""
    settings = Settings(
        host=host,
        port=port,
        api_key=api_key,
        folder=folder,
        max_upload_mb=max_upload_mb,
        queue=queue,
    )
    from overfly.agent import Agent
    from overfly.server import run

    run.serve(Agent(model, paper), settings)
