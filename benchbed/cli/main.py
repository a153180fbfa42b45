"""The `benchbed` command. Its files import torch and the like only inside their functions."""

import sys

import typer

from benchbed.errors import BenchbedError
from benchbed.terminal import say

app = typer.Typer(
    help="Benchmark implicit-feedback recommenders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    """Run a command, and turn the failures that a user can act on into one message."""
    try:
        app(prog_name="benchbed")
    except BenchbedError as error:
        say(f"Error: {error}", "red")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {error}", "red")
        sys.exit(1)
