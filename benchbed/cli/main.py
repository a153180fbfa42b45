"""The `benchbed` command. Its files import torch and the like only inside their functions."""

import gc
import io
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import SimpleNamespace
from typing import Annotated, Any
lazy from importlib import metadata

import typer

import benchbed
from benchbed.base.files import NO_ROOM
from benchbed.base.terminal import say
from benchbed.cli import boards, data, experiments, external, plugins
from benchbed.errors import BenchbedError

app = typer.Typer(
    help="Benchmark implicit-feedback recommenders. Try `benchbed run ease,pop demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Run experiments": [
        experiments.run,
        experiments.tune,
        experiments.paper,
        experiments.reproduce,
    ],
    "Read and share results": [
        boards.leaderboard,
        boards.table,
        boards.compare,
        boards.report,
        boards.export,
    ],
    "Test a model that runs elsewhere": [external.split, external.evaluate],
    "Look at data, and recommend": [data.data, data.fit, data.recommend],
    "Work with plugins": [plugins.list_, plugins.show, plugins.check, plugins.new_plugin],
}


def _with_libraries_frozen(name: str, command: Callable[..., None]) -> Callable[..., None]:
    """Looking for garbage among torch's objects, and again on leaving, takes half a second."""

    @wraps(command)
    def invoke(**options: Any) -> None:
        if "torch" not in sys.modules:
            gc.disable()
            getattr(benchbed, name, None)
            gc.freeze()
            gc.enable()
        command(**options)

    return invoke


for panel, commands in _PANELS.items():
    for command in commands:
        name = command.__name__.strip("_").replace("_", "-")
        app.command(name, rich_help_panel=panel)(_with_libraries_frozen(name, command))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"benchbed {metadata.version('benchbed')}")
        raise typer.Exit


@app.callback()
def _shared_options(
    context: typer.Context,
    debug: Annotated[
        bool, typer.Option("--debug", help="Print an error's traceback before its message.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    context.ensure_object(SimpleNamespace).debug = debug


def main() -> None:
    """Run a command, and turn the failures that a user can act on into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An id that the terminal's code page lacks is no reason to lose the output.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = SimpleNamespace(debug=False)
    try:
        app(prog_name="benchbed", obj=options)
    except (BenchbedError, OSError) as error:
        if options.debug:
            say(_whole_traceback(error))
        say(f"Error: {_message(error)}", "red")
        _drop_unwritable_output()
        sys.exit(getattr(error, "exit_status", 1))


def _message(error: Exception) -> str:
    if not isinstance(error, OSError) or error.filename is None:
        return str(error)
    if error.errno in NO_ROOM:
        return (
            f"Cannot write {error.filename}: {error.strerror}. "
            "Make room there, or write to another place, and run the command again."
        )
    return f"{error.filename}: {error.strerror}."


def _whole_traceback(error: BaseException) -> str:
    """With the cause that `raise ... from None` keeps out of a message."""
    error.__suppress_context__ = False
    return "".join(traceback.format_exception(error))


def _drop_unwritable_output() -> None:
    """Otherwise Python tries it again on leaving, and reports the failure a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
