import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import benchbed
from benchbed import registry
from benchbed.manuscript.citations import citations_of
from benchbed.results.store import load_records

ROOT = Path(__file__).parents[2]
MODEL = """
from benchbed.api import Model, Params, search

class Settings(Params):
    damping: float = search(0.5, low=0.0, high=1.0)
    floor: float = search(1.0, low=1.0, high=9.0, log=True)

class Mine(Model[Settings]):
    citation = "@misc{mine, title = {My {M}odel}, author = {Someone}, year = {2026}}"

    def fit(self, data):
        with open("fits.txt", "a") as log:
            log.write(type(self).__name__ + "\\n")
        together = data.gram(self.device)
        counts = together.diagonal().clamp(self.params.floor)
        self.weights = together / counts**self.params.damping

    def score_histories(self, histories):
        return histories.matrix @ self.weights
"""
FILE = """
datasets = [{ name = "demo", settings = { data.n_users = 60 } }]
ours = "mine.py:Mine"
baselines = ["pop", "other.py:Other"]
trials = 2
"""
SWEEP = "[sweeps]\ndamping = [0, 1]"
ABLATION = (
    """
[variants]
"no damping" = { damping = 0 }
"""
    + SWEEP
)


@pytest.fixture
def paper(cli, monkeypatch):
    """Runs a paper's file. Gives what it printed, and the names of the models that it fitted."""
    Path("mine.py").write_text(MODEL)
    Path("other.py").write_text(MODEL.replace("Mine", "Other").replace("{mine", "{other"))
    monkeypatch.setattr("benchbed.results.pages.draw", lambda _, stem, m: (f"<svg/>{m}", m))

    def paper(text=FILE, *options, status=0):
        Path("p.toml").write_text(text, encoding="utf-8")
        Path("fits.txt").write_text("")
        printed = cli("paper", "p.toml", *options)
        assert printed.status == status, printed.err
        printed.fits = Path("fits.txt").read_text().split()
        return printed

    return paper


def written(name):
    return Path("p", name).read_text("utf-8")


def folder():
    return {path: path.read_bytes() for path in Path("p").rglob("*") if path.is_file()}


def follow(page, cli):
    """Saves each block that starts with a file's name, and runs the page's `paper` commands."""
    for code in re.findall(r"```\w+\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S):
        if file := re.match(r"# (\w+\.(py|toml))\n", code):
            Path(file[1]).write_text(code)
        for command in re.findall(r"^benchbed (paper [^#\n]*)", code, re.M):
            printed = cli(*command.split())
            assert printed.status == 0, printed.err


def compiled(folder):
    """The text of the PDF."""
    if not all(map(shutil.which, ("latexmk", "pdftotext", "kpsewhich"))):
        pytest.skip("needs latexmk and pdftotext")
    if subprocess.run(["kpsewhich", "acmart.cls"], check=False).returncode:
        pytest.skip("needs the acmart class")
    command = ["latexmk", "-pdf", "-cd", "-halt-on-error", f"{folder}/main.tex"]
    subprocess.run(command, input=b"", check=True)
    log = Path(folder, "main.log").read_text("latin-1")
    assert not re.findall(r"Overfull \\hbox \(\d\d|undefined|Float too large", log)
    text = subprocess.check_output(["pdftotext", f"{folder}/main.pdf", "-"], text=True)
    sources = "".join(path.read_text("utf-8") for path in Path(folder).glob("*.tex"))
    assert len(re.findall(r"(Table|Figure) \d+:", text)) == sources.count(r"\caption")
    return text


def test_the_tutorial_runs_and_its_table_is_that_of_the_boards(cli):
    follow("docs/paper.md", cli)
    frame = benchbed.table(models="pop,itemknn,ease", ours="MyModel")
    results = Path("paper/results.tex").read_text()
    assert len(frame) == 8 and all(f"{mean:.4f}" in results for mean in frame["mean"])
    for name in re.findall(r"\\input\{(\w+)\}", Path("paper/main.tex").read_text()):
        assert f"`{name}.tex`" in (ROOT / "docs/paper.md").read_text("utf-8")
    assert Path("paper/figures/demo-MyModel-damping-ndcg-20.pdf").read_bytes().startswith(b"%PDF")
    assert cli("paper", "example.toml", "--dry-run").status == 0
    assert cli("paper", "example.toml", "--init").status == 2


def test_it_fits_only_what_the_records_lack(paper):
    assert paper(FILE + ABLATION, "--dry-run").fits == [] and not Path("p").exists()
    # Two trials and a test for each of three searches, and two fits for each point of the sweep.
    assert len(paper(FILE + ABLATION).fits) == 3 * 3 + 2 * 2
    first = folder()
    shutil.rmtree("leaderboards/studies")
    assert paper(FILE + ABLATION).fits == [] and folder() == first
    Path("mine.py").write_text(MODEL.replace("@ self.weights", "@ self.weights.sqrt()"))
    assert paper(FILE + ABLATION).fits == ["Mine"] * (2 * 3 + 2 * 2)
    assert written("results.tex").encode() != first[Path("p/results.tex")]
    Path("mine.py").write_text("# Back as it was.\n" + MODEL)
    assert paper(FILE + ABLATION).fits == [] and folder() == first
    Path("mine.py").write_text(MODEL.replace("Someone", "Another"))
    assert paper(FILE).fits == [] and "Another" in written("references.bib")
    assert not list(Path("p/figures").glob("*damping*"))


def test_it_takes_over_a_search_that_tune_made_but_not_one_with_other_pins(paper):
    benchbed.tune(
        "other.py:Other,mine.py:Mine:damping=1",
        "demo",
        trials=3,
        protocol="full",
        settings={"data.n_users": 60},
    )
    assert paper().fits == ["Mine"] * 3
    assert "For Other, the search has 3 trials" in written("setup.tex")
    assert sorted(paper(FILE.replace("= 2", "= 3\nseeds = 2")).fits) == ["Mine"] * 3 + ["Other"]


def test_another_model_joins_a_paper_and_only_it_is_fitted(paper):
    paper(FILE + ABLATION)
    before = folder()
    Path("third.py").write_text(MODEL.replace("Mine", "Third").replace("{mine", "{third"))
    assert paper(FILE + ABLATION, "--ours", "third.py:Third").fits == ["Third"] * 3
    table, order = Path("p-ours/results.tex").read_text(), ["pop ", "Other ", "Mine ", "Third "]
    assert sorted(order, key=table.rindex) == order and "Gain: of Third" in table
    assert folder() == before
    assert paper(FILE, "--ours", "other.py:Other").fits == []


def test_ours_takes_the_place_of_that_very_baseline_and_no_other(paper):
    named = "'itemknn:cosine', { name = 'itemknn', similarity = 'jaccard' }"
    text = f"datasets = ['demo']\ntrials = 0\nbaselines = [{named}]"
    rows = re.findall(r"\((\w+)\)", paper(text, "--ours", "ItemKNN", "--dry-run").out)
    assert rows == ["jaccard", "cosine"]


def test_a_winner_with_no_refit_is_reproduced(paper):
    paper(FILE + "refit = false")
    (record,) = (one for one in load_records(Path("leaderboards")) if one.model == "Mine")
    assert benchbed.reproduce(record, model="mine.py:Mine").repeated.test == record.test


def test_the_prose_follows_the_records(paper):
    paper(FILE + "refit = false\nfolds = 2\n[settings]\nprotocol.valid_share = 0.25\n" + SWEEP)
    records, setup = load_records(Path("leaderboards")), written("setup.tex")
    assert {(record.refit, record.folds) for record in records} == {(False, 2)}
    for fact in ("60 users", "2 random folds", r"25\% of the rest", "training part alone"):
        assert fact in setup
    assert r"Mine~\cite{mine}" in setup and "@misc{mine" in written("references.bib")


def test_it_says_where_the_order_is_from_and_lists_no_setting_that_had_no_effect(paper):
    rows = (
        f"u{user},i{(user + step) % 9},2020-01-{user + 1:02}"
        for user in range(20)
        for step in range(5)
    )
    Path("log.csv").write_text("\n".join(["user,item,time", *rows]))
    paper(
        'datasets = [{ name = "log.csv", settings = { data.ties = "file" } }]\n'
        'baselines = [{ name = "sasrec:epochs=1", preset = "paper" }]\ntrials = 0\nseeds = 1'
    )
    assert "In log, items with equal times keep the order" in written("setup.tex")
    listed = re.findall(r"& (\S+) & not searched", written("settings.tex").replace("\\_", "_"))
    assert {"loss", "batch_windows"} <= set(listed)
    assert not {"negatives", "batch_size"} & set(listed)


def test_a_metric_plugin_is_measured_without_choosing_anything(paper):
    plugin = "from benchbed.api import Metric\nclass Half(Metric):\n"
    plugin += "    def measure(self, lists, fold): return (lists >= 0).mean(1) / 2\n"
    text = FILE + 'metrics = ["half.py:Half@7", "recall@3", "coverage@7"]'
    paper()
    Path("half.py").write_text(plugin)
    assert paper(text).fits == ["Other", "Mine"] and "0.5000" in written("results.tex")
    assert {record.metric for record in load_records(Path("leaderboards"))} == {"ndcg@20"}
    Path("half.py").write_text(plugin.replace("/ 2", "/ 4"))
    assert len(paper(text).fits) == 2 and "0.2500" in written("results.tex")


def test_a_record_with_further_metrics_is_reproduced(paper):
    plugin = "from benchbed.api import Metric\nclass Half(Metric):\n"
    Path("half.py").write_text(plugin + "    def measure(self, lists, fold): return lists[:, 0]")
    paper(FILE + 'metrics = ["half.py:Half@7", "coverage@7"]')
    (record,) = (r for r in load_records(Path("leaderboards")) if r.model == "pop")
    found = benchbed.reproduce(record, progress=False)
    assert found.agrees and found.verdict.endswith("not installed: Half@7.")
    assert found.repeated.test["coverage@7"] == record.test["coverage@7"]


def test_with_no_trials_a_paper_shows_the_defaults_and_not_a_better_run(paper):
    benchbed.run("mine.py:Mine", "demo", settings={"data.n_users": 60}, sweep={"damping": [0, 1]})
    printed = paper(FILE.replace("= 2", "= 0"), "--json")
    records = {record["model"]: record for record in map(json.loads, printed.out.splitlines())}
    assert records["Mine"]["params"]["damping"] == 0.5
    assert "the defaults, with no search" in written("setup.tex")


def test_a_model_that_fails_leaves_a_draft_that_says_so(paper):
    Path("other.py").write_text(MODEL.replace("Mine", "Other").replace("data.gram", "data.oops"))
    assert "oops" in paper(status=1).err
    assert "Unfinished: Other on demo" in written("main.tex")
    assert "Other" not in written("setup.tex") and r"Other & \textendash" in written("results.tex")


def test_out_of_time_it_says_what_is_unfinished_and_then_goes_on(paper):
    paper()
    printed = paper(FILE + SWEEP, "--timeout", "0.000001s")
    # The clock starts with the first run, which is two fits.
    assert len(printed.fits) == 2 and "Out of time" in printed.err
    assert "Mine at damping=1 on demo" in written("index.html")
    assert paper(FILE + SWEEP).fits and "incomplete" not in written("main.tex")


def test_a_baseline_that_does_not_fit_a_dataset_is_said_to_be_absent(paper):
    text = 'datasets = ["demo", "demo-social"]\ntrials = 0\nprotocol = "full"\n'
    printed = paper(text + 'baselines = ["pop", { name = "userknn", similarity = "friends" }]')
    assert "needs links" in printed.err and "(on demo-social only)" in written("setup.tex")


def test_paths_start_from_the_file(paper, monkeypatch, cli):
    rows = (f"{user},{(user + step) % 30}\n" for user in range(30) for step in range(8))
    Path("clicks.csv").write_text("user,item\n" + "".join(rows))
    Path("p.toml").write_text('datasets = ["clicks.csv"]\nbaselines = ["mine.py"]\ntrials = 1')
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert benchbed.paper("../p.toml") == Path("../p")
    assert [record.dataset for record in load_records(Path("../leaderboards"))] == ["clicks"]


def test_every_built_in_citation_is_one_entry_with_a_title():
    plugins = [entry for kind in registry.GROUPS for _, entry in registry.survey(kind)]
    found = citations_of(plugins)
    assert found["model", "ease"].title == "Embarrassingly Shallow Autoencoders for Sparse Data"
    assert all(citation.title != citation.key for citation in found.values())
    assert found["model", "dlfr"] == found["model", "ucc-occf"] and ("model", "pop") not in found


ODD = FILE + "[variants]\n'<b>50% \\input{x} & $_é' = { damping = 0 }"


def test_names_stay_text(paper):
    paper(ODD)
    assert not any("\\input{x}" in path.read_text("utf-8") for path in Path("p").glob("*.tex"))
    assert "<b>" not in written("index.html") and "&lt;b&gt;50%" in written("index.html")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FILE + "seed = 3", "Did you mean 'seeds'?"),
        (FILE.replace("settings =", "setings ="), "datasets: entry 1: Unknown key 'setings'"),
        (FILE.replace('"pop"', '"popp"'), "Did you mean 'pop'?"),
        (FILE.replace('"pop"', '"mine.py:Mine"'), "the same row"),
        (FILE.replace('"pop"', '{ name = "pop", preset = "x" }'), "Unknown preset"),
        (FILE.replace("= 2", '= "2"'), "trials: Input should be a valid integer"),
        (FILE + 'metrics = ["ndgc@5"]', "ndcg@5"),
        (FILE + "[variants]\nx = { dampng = 0 }", "Did you mean 'damping'?"),
        (FILE + "[sweeps]\ndamping = [0, 'x']", "Bad value 'x'"),
        (FILE + "[sweeps]\ndata.k_core = [1]", "cannot change data.k_core"),
        ("baselines = ['pop']", "datasets: Field required"),
        ("datasets = [", "not a TOML file"),
    ],
)
def test_a_mistake_is_an_error_before_any_work(paper, text, message):
    printed = paper(text, status=2)
    assert message in printed.err and printed.fits == [] and not Path("p").exists()


def test_a_file_of_the_users_is_not_overwritten(paper):
    Path("p").mkdir()
    Path("p/main.tex").write_text("mine")
    assert paper(status=2).fits == [] and written("main.tex") == "mine"


@pytest.mark.slow
def test_the_readmes_example_compiles(cli):
    follow("README.md", cli)
    text = compiled("paper")
    assert all(word in text for word in ("MyModel", "no damping", "Steck", "Gain"))


@pytest.mark.slow
def test_odd_names_and_many_datasets_compile_and_fit_the_page(cli):
    Path("mine.py").write_text(MODEL)
    sizes = ", ".join(f"{{ name = 'demo', settings.data.n_users = {n} }}" for n in range(60, 65))
    text = re.sub(r"datasets = .*", f"datasets = [{sizes}]", ODD).replace("other.py:Other", "ease")
    Path("p.toml").write_text(text, encoding="utf-8")
    printed = cli("paper", "p.toml", "--workers", 1)
    assert printed.status == 0, printed.err
    assert "<b>50% \\input{x}" in compiled("p")


@pytest.mark.slow
def test_a_kill_loses_no_finished_trial():
    dying = "        if len(open('fits.txt').readlines()) == 3: __import__('os')._exit(9)\n"
    Path("mine.py").write_text(MODEL.replace("        together =", dying + "        together ="))
    Path("p.toml").write_text('datasets = ["demo"]\nbaselines = ["mine.py"]\ntrials = 4')
    command = [sys.executable, "-m", "benchbed", "paper", "p.toml"]
    assert [subprocess.run(command, check=False).returncode for _ in range(2)] == [9, 0]
    # Four trials and the test, and the one trial that was cut short.
    assert len(Path("fits.txt").read_text().split()) == 6
