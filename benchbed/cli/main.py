"""The `benchbed` command. Its files import torch and the like only inside their functions."""

import io
import sys

import typer

from benchbed.cli.check import check
from benchbed.cli.compare import compare
from benchbed.cli.data import data
from benchbed.cli.export import export
from benchbed.cli.leaderboard import leaderboard
from benchbed.cli.list import list_plugins
from benchbed.cli.new_plugin import new_plugin
from benchbed.cli.recommend import recommend
from benchbed.cli.report import report
from benchbed.cli.reproduce import reproduce
from benchbed.cli.run import run
from benchbed.cli.show import show
from benchbed.cli.tune import tune
from benchbed.errors import BenchbedError
from benchbed.terminal import say

app = typer.Typer(
    help="Benchmark implicit-feedback recommenders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run)
app.command()(tune)
app.command()(reproduce)
app.command()(leaderboard)
app.command()(compare)
app.command()(report)
app.command()(export)
app.command("list")(list_plugins)
app.command()(show)
app.command()(data)
app.command()(recommend)
app.command()(check)
app.command()(new_plugin)


def main() -> None:
    """Run a command, and turn the failures that a user can act on into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An id that the terminal's code page lacks is no reason to lose the output.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="benchbed")
    except BenchbedError as error:
        say(f"Error: {error}", "red")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {error}", "red")
        sys.exit(1)
