from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "commands.md"
GENERATE = "-m typer benchbed.cli.main utils docs --name benchbed --title Commands"


def test_the_page_of_commands_names_every_command_and_option():
    from typer.main import get_command

    from benchbed.cli.main import app

    sections = dict(part.split("`\n", 1) for part in PAGE.read_text().split("## `benchbed ")[1:])
    commands = get_command(app).commands
    stale = f"Run: python {GENERATE} --output docs/commands.md"
    assert sections.keys() == commands.keys(), stale
    for name, command in commands.items():
        for parameter in command.params:
            if parameter.param_type_name == "option":
                assert parameter.opts[0] in sections[name], stale


def test_the_version_is_one_in_the_command_the_citation_and_the_changelog(cli):
    version = cli("--version").out.split()[1]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_help_groups_the_commands_by_job(cli):
    shown = cli("--help").out
    order = "Run experiments", " tune ", "Read and share results", " compare ", "Work with plugins"
    assert sorted(order, key=shown.index) == list(order)
