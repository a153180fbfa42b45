"""The commands that list, describe, check and start plugins."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from benchbed.base.terminal import plain, stdout
from benchbed.cli.options import Plugin, Set, key_values
from benchbed.errors import unknown_name
lazy from benchbed import registry
lazy from benchbed.cli.descriptions import Description, installed, matching, similarities_for
lazy from benchbed.evaluation.metrics import BUILT_IN, DEEPEST
lazy from benchbed.registry import GROUPS
lazy from benchbed.scaffold import Package
lazy from benchbed.testing import cases

_STYLES = {"passed": "green", "failed": "bold red", "warning": "yellow", "skipped": "dim"}


def list_(
    kind: Annotated[
        str | None,
        typer.Argument(help="List only one kind, such as models or metrics."),
    ] = None,
) -> None:
    """List the installed plugins, and the error of any that does not load."""
    plurals = {group.partition(".")[2]: one for one, group in GROUPS.items()}
    if kind not in (None, *plurals, *plurals.values()):
        raise unknown_name("kind of plugin", str(kind), plurals)
    for plural, one in plurals.items():
        if kind not in (None, plural, one):
            continue
        table = Table(plural.title(), "", "", box=None, pad_edge=False)
        table.columns[0].min_width = 12
        table.columns[0].no_wrap = True
        for name, meaning in BUILT_IN.items() if one == "metric" else ():
            table.add_row(plain(name, "cyan"), plain(meaning), plain("built in", "dim"))
        for name, plugin in installed(one).items():
            if not isinstance(plugin, dict):
                table.add_row(plain(name, "red"), plain(plugin, "red"))
            elif plugin["name"] == name:
                also = "".join(f" Also: {alias}." for alias in plugin["aliases"])
                source = plain(plugin["origin"]["distribution"], "dim")
                table.add_row(plain(name, "cyan"), plain(plugin["summary"] + also), source)
        stdout.print(table, "")


def show(name: Plugin) -> None:
    """Describe a plugin: its settings, defaults, search space and presets."""
    if meaning := BUILT_IN.get(name):
        stdout.print(plain(name, "bold cyan"), plain("(metric, built in)", "dim"))
        stdout.print(plain(meaning))
        _show_metric(name)
        if not any(name in registry.names(kind) for kind in registry.GROUPS):
            return
    for plugin in matching(name):
        kind, origin = plugin["kind"], plugin["origin"]
        source = origin["file"] or f"{origin['distribution']} {origin['version']}"
        stdout.print(plain(plugin["name"], "bold cyan"), plain(f"({kind}, from {source})", "dim"))
        stdout.print(plain(plugin["summary"]))
        if kind == "metric":
            _show_metric(name if origin["file"] else plugin["name"])
        else:
            _show_settings(plugin)
        if kind == "model":
            _show_model(plugin)


def _show_metric(name: str) -> None:
    stdout.print(plain(f"Use it as --metric {name}@K, with a cut-off K from 1 to {DEEPEST}."))


def _show_settings(plugin: Description) -> None:
    if not plugin["settings"]:
        stdout.print("It has no settings.")
        return
    prefix = {"model": "", "dataset": "data."}.get(plugin["kind"], f"{plugin['kind']}.")
    table = Table("setting", "default", "searched", "meaning", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[0].no_wrap = True
    for name, *cells in plugin["settings"]:
        table.add_row(plain(prefix + name, "cyan"), *map(plain, cells))
    stdout.print(table)


def _show_model(model: Description) -> None:
    if model["needs"]:
        stdout.print(plain(f"Needs: {', '.join(model['needs'])}."))
    if names := similarities_for(model):
        default = model["default_similarity"]
        stdout.print(plain(f"Similarities: {', '.join(names)} (default: {default})."))
    for name, values in model["presets"].items():
        stdout.print(plain(f"--preset {name}:", "bold"), plain(values))


def check(
    name: Plugin,
    kind: Annotated[
        str | None,
        typer.Option(
            "--kind", metavar="KIND", help="The kind of plugin, if two kinds share the name."
        ),
    ] = None,
    settings: Set = None,
) -> None:
    """Test a plugin against the contract, and say how to mend each rule that it breaks."""
    values = key_values(settings)
    contract = cases(name, kind, values)
    for case in contract:
        verdict = case.verdict()
        status = plain(f"{verdict.status:8}", _STYLES[verdict.status])
        stdout.print(status, plain(str(verdict).replace("\n", "\n" + " " * 9)), soft_wrap=True)
    counts = Counter(case.verdict().status for case in contract)
    totals = ", ".join(f"{count} {status}" for status, count in counts.items())
    stdout.print(plain(f"{contract[0].subject.entry.name}: {totals}.", "bold"))
    raise typer.Exit(1 if counts["failed"] else 0)


def new_plugin(
    kind: Annotated[str, typer.Argument(help="model, dataset, similarity, protocol or metric.")],
    name: Annotated[str, typer.Argument(help="The plugin's name, and its folder's.")],
) -> None:
    """Write a small package with a working plugin, its entry point and a test into ./NAME."""
    package = Package(kind, name)
    package.write(Path(name))
    steps = "".join(f"\n  {command}" for command in package.commands(f"./{name}"))
    stdout.print(plain(f"Wrote {name}/{package.module}.py. Next:{steps}"), soft_wrap=True)
