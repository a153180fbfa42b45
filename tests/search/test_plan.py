import pytest

from benchbed import registry
from benchbed.errors import PluginError
from benchbed.experiment.plan import make_plan
from benchbed.kinds.dataset import Dataset
from benchbed.search.schedule import parse_duration
from benchbed.search.space import Space


def bare(models=None, datasets=None, protocols=None, **options):
    return make_plan("tune", models, datasets, protocols, None, **options)


def test_a_bare_plan_has_every_combination_once_on_demo():
    runs = bare().runs
    assert {run.benchmark.dataset for run in runs} == {"demo"}
    models = {name: entry.cls for name, entry in registry.survey("model")}
    unordered = {name for name, cls in models.items() if "order" not in cls.needs}
    for protocol, fitting in (("full", unordered), ("loo99", set(models))):
        names = [str(run.recipe) for run in runs if run.protocol == protocol]
        assert len(names) == len(set(names))
        assert {name.split()[0] for name in names} == fitting
        assert {"itemknn (cosine)", "itemknn (jaccard)", "ucc-occf (coupled)"} <= set(names)
        assert not {"lightgcn", "itemknn (coupled)"} & set(names)


def test_data_on_the_machine_replaces_demo(lab, monkeypatch):
    from benchbed.api import Tables

    class Mine(Dataset):
        def load(self):
            return Tables(lab.table)

    class Torn(Dataset):
        def load(self):
            raise ValueError("torn")

    survey, resolve, mine = registry.survey, registry.resolve, {"Mine": Mine, "Torn": Torn}
    more = [(name, resolve("dataset", cls)) for name, cls in mine.items()]
    monkeypatch.setattr(registry, "survey", lambda k: [*survey(k), *more * (k == "dataset")])
    monkeypatch.setattr(registry, "resolve", lambda kind, name: resolve(kind, mine.get(name, name)))
    plan = bare(models="pop")
    assert {run.benchmark.dataset for run in plan.runs} == {"Mine"}
    assert any("torn" in reason for reason in plan.skipped)


def test_a_plugin_that_does_not_load_is_skipped(monkeypatch):
    survey = registry.survey
    broken = [("bad", PluginError("It failed to import."))]
    monkeypatch.setattr(registry, "survey", lambda k: [*survey(k), *broken * (k == "model")])
    assert bare(protocols="full").skipped["It failed to import."] == ["bad"]


def test_a_dry_run_prints_the_plan_with_its_skips_and_writes_nothing(lab, cli):
    models = f"pop,{lab.toy('Bowl', 'Needy')}"
    printed = cli("tune", models, lab.data, "--trials", 7, "--dry-run", "--out", lab.out)
    rows = [line.split() for line in printed.out.splitlines()]
    assert printed.status == 0 and ["pop", "1"] in rows and ["Bowl", "7"] in rows
    assert "Skipped Needy on tiny: Needy needs user attributes" in printed.out
    assert "Skipped loo99 on tiny: loo99 needs more than 100 items" in printed.out
    assert not lab.out.exists()


def test_models_that_are_skipped_for_one_reason_share_a_line():
    (line,) = bare(
        models="pop,sasrec,markov", datasets="demo-social", protocols="full"
    ).skip_lines()
    assert line.startswith("Skipped sasrec on demo-social, markov on demo-social: each predicts")


def test_a_metric_skips_the_protocol_that_lacks_it():
    plan = bare(models="pop", datasets="demo", metric="mrr")
    assert [run.protocol for run in plan.runs] == ["loo99"]
    assert ["full on demo"] in plan.skipped.values()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eas demo", "Did you mean 'ease'"),
        ("demo", "benchbed tune all demo"),
        ("ease demo --metric ndgc@20", "Did you mean 'ndcg@20'"),
        ("ease demo --metric coverage@20", "not a per-user metric"),
        ("ease demo --set l3=1", "Did you mean 'l2'"),
        ("ease demo --similarity cosine", "does not fit"),
        ("ease demo --timeout soon", "--timeout takes"),
        ("ease demo --timeout 0", "--timeout takes"),
        ("ease demo --trials 0", "--trials"),
        ("ease demo --workers 2 --device gpu", "Unknown device"),
        ("ease demo --workers 2 --scheduler tcp://127.0.0.1:1", "either --workers or --scheduler"),
        ("ease demo --scheduler nonsense://127.0.0.1:1", "Cannot reach a Dask scheduler"),
        ("ease ,", "at least one dataset"),
    ],
)
def test_bad_input_is_refused_before_any_trial(lab, cli, arguments, message):
    printed = cli("tune", *arguments.split(), "--out", lab.out)
    assert printed.status == 2 and message in printed.err
    assert not lab.out.exists()


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("2h", 7200), ("1h 30m", 5400), ("1.5m", 90)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


def test_what_follows_from_a_pin_or_is_idle_is_not_searched():
    def searched(model, **settings):
        plan = bare(models=model, datasets="demo", protocols="full", settings=settings)
        return Space(plan.runs[0]).axes.keys()

    assert searched("nacf") - searched("nacf", layer_weights="0.5,0.3,0.2") >= {"layers"}
    assert "beta" in searched("deepicf", attention=True)
    assert "beta" not in searched("deepicf", attention=False)


def test_a_similarity_that_a_pin_rules_out_is_skipped():
    plan = bare(models="itemknn", datasets="demo", settings={"weighting": "bm25"})
    assert "itemknn (jaccard)" not in {str(run.recipe) for run in plan.runs}
    assert any("itemknn (jaccard) on demo" in names for names in plan.skipped.values())
