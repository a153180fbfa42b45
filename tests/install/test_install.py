"""benchbed and its plugins, installed as users install them."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
ORIGINS = {
    "model": "plugin",
    "similarity": "similarity_plugin",
    "protocol": "protocol_plugin",
}


def records(printed):
    return [json.loads(line) for line in printed.splitlines()]


def does_the_main_job(clean):
    where = "import benchbed, importlib.resources as r; print(r.files(benchbed) / 'py.typed')"
    marker = Path(clean("python -c", where).strip())
    assert marker.is_file()
    assert marker.resolve().is_relative_to(clean.folder.resolve())
    ran = records(clean("benchbed run nacf,ease,pop demo --json"))
    scores = {record["model"]: record["test"]["ndcg@20"] for record in ran}
    assert min(scores["nacf"], scores["ease"]) > 2 * scores["pop"]
    (winner,) = records(clean("benchbed tune ease demo --protocol full --trials 2 --json"))
    assert winner["search"]["trials"] == 2
    assert "nacf" in clean("benchbed leaderboard demo")


def test_the_wheel_does_the_main_job(clean):
    does_the_main_job(clean)
    clean("benchbed report")
    clean("benchbed run ease demo --save saved")
    assert len(records(clean("benchbed recommend saved --user 1 --json"))) == 10


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("model", "own-model demo --protocol full"),
        ("dataset", "ease own-dataset --protocol full"),
        ("similarity", "itemknn demo --protocol full --similarity own-similarity"),
        ("protocol", "ease demo --protocol own-protocol"),
    ],
)
def test_a_new_plugin_is_installed_checked_run_and_tuned(clean, kind, arguments):
    name = f"own-{kind}"
    clean(f"benchbed new-plugin {kind} {name}")
    clean(f"pip install ./{name}")
    # Only the installed copy is left to be found.
    Path(name, f"benchbed_own_{kind}.py").unlink()
    assert name in clean(f"benchbed list {kind}")
    assert not re.search("failed|warning", clean(f"benchbed check {name}"))
    clean(f"pytest {name}")
    (ran,) = records(clean(f"benchbed run {arguments} --json"))
    (tuned,) = records(clean(f"benchbed tune {arguments} --trials 2 --json"))
    assert ran[kind] == tuned[kind] == name
    assert tuned["search"]["trials"] == 2
    if kind in ORIGINS:
        origin = tuned[ORIGINS[kind]]
        assert (origin["distribution"], origin["version"]) == (f"benchbed-{name}", "0.1.0")
    assert name in clean("benchbed leaderboard --format md").replace("\\", "")
    assert name in clean("benchbed tune --dry-run")
    clean(f"pip uninstall --yes benchbed-{name}")


def test_the_tutorial_on_packaging_runs(clean):
    page = (DOCS / "plugins.md").read_text(encoding="utf-8")
    for command in re.findall(r"^\$ (.*)", page, re.M):
        clean(command)
    assert "mymodel" in Path("leaderboards/demo-full.md").read_text(encoding="utf-8")


def runs_the_readme(clean):
    """Every example after the set-up, but for `latexmk`, which another test runs."""
    examples = (DOCS.parent / "README.md").read_text("utf-8").partition("\n## ")[2]
    rows = (f"{user},{(user * user + step) % 50}\n" for user in range(60) for step in range(12))
    Path("ratings.csv").write_text("user,item\n" + "".join(rows))
    for language, code in re.findall(r"```(\w+)\n(.*?)```", examples, re.S):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            assert 0 < float(clean("python -c", code)) < 1
        for command in re.findall(r"^benchbed [^#\n]*", code, re.M):
            clean(command)
    assert "MyModel" in Path("paper/results.tex").read_text()
    assert all(Path(f"leaderboards/{name}-full.md").exists() for name in ("ml1m", "ratings"))


@pytest.mark.usefixtures("real_data")
def test_the_readme_runs_from_the_wheel(clean):
    runs_the_readme(clean)


@pytest.mark.usefixtures("real_data")
def test_the_readme_runs_from_a_git_url(clean, repository):
    clean("pip uninstall --yes benchbed")
    clean("pip install", f"git+{repository.as_uri()}")
    runs_the_readme(clean)


def test_an_install_from_a_git_url_does_the_main_job(clean, repository):
    clean("pip uninstall --yes benchbed")
    clean("pip install", f"git+{repository.as_uri()}")
    does_the_main_job(clean)
