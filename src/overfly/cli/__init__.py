"""The command line. Commands import what is heavy inside their bodies, so `--help` is instant."""

import logging
import os
import sys
from collections.abc import Callable

import typer

from overfly.cli.ask import ask, chat
from overfly.cli.decide import decide
from overfly.cli.demo import demo
from overfly.cli.describe import caption, classify
from overfly.cli.detect import detect
from overfly.cli.info import info
from overfly.cli.output import note
from overfly.cli.plan import plan
from overfly.cli.reason import decompose, relate
from overfly.cli.serve import serve
from overfly.cli.workshop import build, evaluate, finetune, train
from overfly.core.errors import OverflyError

# In the order of `--help`.
COMMANDS: list[Callable[..., None]] = [
    demo,
    info,
    detect,
    caption,
    classify,
    ask,
    chat,
    relate,
    decompose,
    plan,
    decide,
    serve,
    finetune,
    build,
    train,
    evaluate,
]

app = typer.Typer(
    help="Ask optical, SAR and infrared images in plain words.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback()(lambda: None)
for command in COMMANDS:
    app.command("eval" if command is evaluate else None)(command)


def main() -> None:
    """Run a command. Bad input gets one message and exit status 2."""
    # NumPy's matrices here are small, and its idle threads would spin on the networks' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    notes = logging.getLogger("overfly")
    notes.addHandler(logging.StreamHandler())
    notes.setLevel(logging.INFO)
    notes.propagate = False
    try:
        app(prog_name="overfly")
    except OverflyError as error:
        note(f"Error: {error}")
        sys.exit(2)
