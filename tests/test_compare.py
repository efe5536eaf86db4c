import csv
import io
import json
import shutil
from contextlib import chdir
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import dvc.cli
import numpy as np
import pandas as pd
import pytest
import yaml
from dvc.repo import Repo
from helpers import SAMPLE, read_params, run, set_params
from workspaces import commit

from emovote import cli
from emovote.comparing import formats
from emovote.comparing.answers import Answers, mismatch
from emovote.comparing.comparison import Comparison
from emovote.comparing.differences import difference, resample
from emovote.comparing.revisions import Revision
from emovote.comparing.runs import Run, section
from emovote.comparing.variants import group_by_seed

ALPHA = "models.lexical.ngrams.alpha"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def in_dvc(*arguments):
    assert dvc.cli.main(list(arguments)) == 0


def experiment(name, *changes):
    settings = [part for change in changes for part in ("-S", change)]
    in_dvc("exp", "run", "--name", name, *settings)
    run(".", "git", "reset", "--hard")


def trim_workspace():
    """DVC spends most of its time on parsing these files again, so what is idle here goes."""
    params, pipeline = read_params(Path()), yaml.safe_load(Path("dvc.yaml").read_bytes())
    params = {key: params[key] for key in ("seed", "data", "split", "run", "votes")} | {
        "models": {"lexical": params["models"]["lexical"]}
    }
    params["run"]["stackers"], params["split"]["cross_validate_below"] = [], 0
    kept = ("fetch", "split", "train_lexical", "infer_lexical", "vote", "evaluate")
    stages = {name: pipeline["stages"][name] for name in kept}
    for stage in stages.values():
        stage["deps"] = [dep for dep in stage["deps"] if dep != "data/checked"]
    for name, content in {"params.yaml": params, "dvc.yaml": {"stages": stages}}.items():
        Path(name).write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A user's table in two languages, with experiments. Nobody in it is proud on dev.

    DVC is real, but each stage is called in this process, which saves starting Python for it.
    """
    folder = tmp_path_factory.mktemp("compare")
    table = pd.concat(
        pd.read_csv(SAMPLE / f"track_a/{split}/{language}.csv")[["text", "joy", "fear"]].assign(
            language=language,
            split=split,
            pride=lambda rows, split=split: rows["joy"] * (split != "dev"),
        )
        for language in ("eng", "deu")
        for split in ("train", "dev", "test")
    )
    table.to_csv(folder / "table.csv", index=False)

    def run_stage(_, command, **__):
        _, _, stage, *arguments = command.split()
        import_module(f"emovote.pipeline.{stage}").main(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dvc.stage.run._run", run_stage)
        patch.chdir(folder)
        cli.main(["init", "own", "--profile", "lexical", "--data", "table.csv"])
        patch.chdir("own")
        run(".", "git", "branch", "--move", "trunk")
        trim_workspace()
        in_dvc("repro")
        commit(".")
        experiment("seeded", "seed=1")
        experiment("alpha-0", f"{ALPHA}=30", "votes.paper.margin=0.9")  # no run uses that recipe
        experiment("alpha-1", f"{ALPHA}=30.0", "seed=1")
        run(".", "git", "switch", "--create", "english")
        set_params(Path(), {"data.languages": ["eng"]})
        in_dvc("repro")
        commit(".")
        run(".", "git", "switch", "--create", "small")
        set_params(Path(), {"split.cross_validate_below": 500})
        in_dvc("repro")
        commit(".")
        run(".", "git", "switch", "trunk")
    return folder / "own"


@pytest.fixture
def compare(finished, capsys):
    def compare(*arguments, folder=finished):
        capsys.readouterr()
        with chdir(folder):
            cli.main(["compare", *map(str, arguments)])
        return capsys.readouterr()

    return compare


def as_table(printed):
    return pd.read_csv(io.StringIO(printed.out), dtype={"seeds": str})


def ref_of(folder, name):
    return run(folder, "git", "for-each-ref", "--format=%(refname)", f"**/{name}").strip()


def evaluated(folder, name, path):
    """What the pipeline itself wrote for a branch or an experiment."""
    return run(folder, "git", "show", f"{ref_of(folder, name)}:metrics/{path}")


def test_by_default_seeds_share_a_row_and_meet_their_commit_on_dev(compare, finished):
    table = as_table(compare("--format", "csv"))
    assert list(table.columns[:5]) == ["run", "baseline", ALPHA, "seeds", "runs"]
    assert table["runs"].tolist() == ["trunk seeded", "alpha-0 alpha-1"]
    assert table[[ALPHA, "seeds", "split"]].to_numpy().tolist() == [
        [1.2, "0 1", "dev"],
        [30, "0 1", "dev"],
    ]
    scores = np.array(
        [
            [json.loads(evaluated(finished, name, "summary.json"))["a"]["dev"] for name in names]
            for names in table["runs"].str.split()
        ]
    )
    assert table["mean"].tolist() == pytest.approx(scores.mean(axis=1), abs=2e-4)
    assert table["spread"].tolist() == pytest.approx(scores.std(axis=1, ddof=1), abs=2e-4)
    found = table.iloc[1]
    assert found["difference"] == pytest.approx(np.diff(scores.mean(axis=1))[0], abs=2e-4)
    assert found["low"] < found["difference"] < found["high"]


def test_test_and_languages_come_on_request_as_the_pipeline_scored_them(compare, finished):
    table = as_table(compare("alpha-0", "--test", "--by-language", "--format", "csv"))
    for name in ("trunk", "alpha-0"):
        expected = pd.read_csv(io.StringIO(evaluated(finished, name, "intervals.csv")))
        both = table[table["run"] == name].merge(
            expected[expected["system"] == "vote"], on=["split", "language"]
        )
        assert len(both) == 6
        assert both["mean"].tolist() == pytest.approx(both["score"].tolist(), abs=1e-4)


def test_the_table_names_its_baseline_and_its_limits(compare, finished, tmp_path):
    target = tmp_path / "table.md"
    compare("alpha-0", "workspace", "-o", target, folder=finished / "metrics")
    page = target.read_text("utf-8")
    assert f"| alpha-0 (baseline) | {ALPHA}=30 " in page
    assert f"| workspace          | {ALPHA}=1.2 " in page
    assert "covers the choice of rows alone" in page
    assert "left out of the mean on dev, where no row has them: pride." in page
    assert "test" not in page.lower()


def test_cross_validated_scores_are_called_so_and_have_the_reports_interval(compare, finished):
    written = pd.read_csv(io.StringIO(evaluated(finished, "small", "means.csv"))).iloc[0]
    found = as_table(compare("small", "small", "--test", "--format", "csv"))
    assert found["split"].tolist() == ["cross-validated", "test"]
    assert found.loc[0, ["mean", "mean_low", "mean_high"]].tolist() == pytest.approx(
        written[["f1", "f1_low", "f1_high"]].tolist(), abs=1e-4
    )
    page = compare("small", "small").out
    assert "Cross-validated |" in page
    assert "dev" not in page.lower()


def test_other_rows_are_refused_unless_the_shared_languages_are_chosen(compare):
    with pytest.raises(SystemExit, match=r"trunk and english cannot be paired.*only one has deu"):
        compare("english")
    table = as_table(
        compare("alpha-*", "--baseline", "english", "--languages", "eng", "--format", "csv")
    )
    assert table[["runs", "data.languages"]].to_numpy().tolist() == [
        ["english", "eng"],
        ["alpha-0 alpha-1", "all"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seedes"], r"no experiment, branch or commit 'seedes'\. Did you mean seeded\?"),
        (["HEAD~", "HEAD"], "HEAD~ has no results"),
        (["--languages", "eng,xx"], "no dev rows in xx"),
        (["-o", "table.xlsx"], r"should end in \.md"),
    ],
)
def test_a_mistake_is_named(compare, arguments, message):
    with pytest.raises(SystemExit, match=message):
        compare(*arguments)


def test_queued_and_failed_experiments_are_named(compare, workspace):
    with chdir(workspace):
        in_dvc("exp", "run", "--queue", "--name", "later", "-S", "seed=2,3")
        with Repo() as repo:  # as a worker does, which takes many seconds to start
            queue = repo.experiments.celery_queue
            (entry,) = [entry for entry in queue.iter_queued() if entry.name == "later-2"]
            queue.get_stash_entry(repo.experiments, entry)
            queue.stash_failed(entry)
    printed = compare(folder=workspace)
    assert "Left out: later-1 is still queued" in printed.err
    assert "Left out: later-2 failed. `dvc queue logs later-2`" in printed.err
    assert "alpha-0" in printed.out
    with pytest.raises(SystemExit, match="later-2 failed"):
        compare("later-2", folder=workspace)


def test_results_that_are_not_there_are_named(compare, workspace, tmp_path):
    with pytest.raises(SystemExit, match="Run this in a workspace"):
        compare(folder=tmp_path)
    shutil.rmtree(workspace / ".dvc/cache")
    with pytest.raises(SystemExit, match=r"trunk are not in DVC's cache.*`dvc pull`"):
        compare(folder=workspace)
    with pytest.raises(SystemExit, match="`dvc exp pull GIT_REMOTE alpha-0`"):
        compare("alpha-0", "seeded", folder=workspace)
    for key, value in {ALPHA: 2, "run.vote_recipe": "paper"}.items():
        run(workspace, "git", "restore", "params.yaml")
        set_params(workspace, {key: value})
        with pytest.raises(SystemExit, match=f"workspace has results for another `{key[:15]}"):
            compare("workspace", folder=workspace)
    commit(workspace)
    with pytest.raises(SystemExit, match=r"no experiments.*--all-commits"):
        compare(folder=workspace)


def test_a_commit_without_results_gives_way_to_a_run_with_its_parameters(compare, workspace):
    run(workspace, "git", "rm", "--cached", "dvc.lock")
    run(workspace, "git", "commit", "--message", "Only the workspace has results")
    run(workspace, "git", "branch", "tried", ref_of(workspace, "alpha-0"))
    printed = compare("tried", folder=workspace)
    assert "so the baseline is workspace" in printed.err
    assert "workspace (baseline)" in printed.out


def fake_run(name, params, code="0", seed="0"):
    """With the sections that its roster's stages track."""
    roster = params["run"]
    keys = ["data", "split", "run.members", "run.stackers", "run.vote_recipe"]
    keys += [f"models.{kind}.{own}" for kind, names in roster["members"].items() for own in names]
    keys += [f"votes.{roster['vote_recipe']}"]
    keys += [f"stackers.{roster['stacker_recipe']}.{own}" for own in roster["stackers"]]
    settings = {key: section(params, key) for key in keys}
    return Run(Revision(name, None), seed, settings, params, {"src/emovote/core": code}, {})


def comparison_of(*runs, language="*"):
    variants = group_by_seed(list(runs))
    figures = {"mean": 0.5, "spread": np.nan, "difference": -0.1, "low": -0.2, "high": 0.0}
    table = pd.DataFrame({"variant": range(len(variants)), "track": "a", "split": "dev"})
    return Comparison(variants, table.assign(language=language, **figures), [])


def test_a_whole_profile_shows_as_its_roster_and_what_was_changed_in_it():
    params = read_params()
    paper = read_params() | {"run": params["profiles"]["paper"]}
    paper["models"]["llm"]["gemma_9b"]["epochs"] = 3
    paper["models"]["llm"]["smollm"]["epochs"] = 3  # on no roster here
    comparison = comparison_of(fake_run("cpu", params), fake_run("paper", paper))
    assert list(comparison.variants[1].parameters) == [
        *("run.members", "run.stackers", "run.vote_recipe"),
        "models.llm.gemma_9b.epochs",
    ]
    assert max(map(len, formats.markdown(comparison).splitlines())) < 230


def test_runs_of_other_code_are_not_taken_for_seeds():
    params = read_params()
    runs = [fake_run("a", params), fake_run("b", params, code="1", seed="1")]
    variants = group_by_seed([*runs, fake_run("again", params)])
    assert [own.parameters for own in variants] == [{"src/emovote/core": code} for code in "01"]
    assert [own.seeds for own in variants] == [["0"], ["1"]]


def test_users_text_stays_text_in_every_format():
    params, other = read_params(), read_params()
    other["data"]["source"] = "=A1|*<b>\\x\n_50%&"
    comparison = comparison_of(
        fake_run("[a]", params), fake_run("@b_c", other), language=["-x()", "$y"]
    )
    assert r"data.source==A1\|\*&lt;b&gt;\\x \_50%&amp;" in formats.markdown(comparison)
    page = formats.latex(comparison)
    assert "\n{[}a{]} (baseline) & " in page
    assert r"@b\_c & data.source==A1\textbar{}{*}\textless{}b\textgreater{}" in page
    assert r"\textbackslash{}x \_50\%\& & \$y & 1 & 0.500 & $-$0.100 & " in page
    first, second = csv.DictReader(io.StringIO(formats.csv(comparison)))
    assert (first["language"], first["low"], second["run"]) == ("'-x()", "-0.2000", "@b_c")
    assert second["data.source"] == "'" + other["data"]["source"]


def test_other_texts_or_gold_labels_cannot_be_paired():
    gold = np.array([[0.0], [1], [np.nan]])
    one = Answers(["joy"], ["a", "b", "c"], np.arange(3), gold, gold)
    assert not mismatch({"x": one}, {"x": replace(one, given=1 - gold, groups=np.ones(3))})
    assert "share 2" in mismatch({"x": one}, {"x": replace(one, texts=["a", "b", "d"])})
    for change in ({"gold": 1 - gold}, {"emotions": ["fear"]}):
        assert "gold labels differ" in mismatch({"x": one}, {"x": replace(one, **change)})


def interval(gold, own, baseline, groups=None):
    groups = np.arange(len(gold)) if groups is None else groups
    scores = resample("a", gold, np.array([*own, *baseline]), groups)
    return difference(*np.hsplit(scores, [len(own)]), same_seeds=len(own) == len(baseline))


def test_pairing_finds_a_small_gain_but_not_in_copies_of_one_text():
    gold = (np.arange(400) % 2)[:, None] * 1.0
    own, baseline = (np.abs(gold - (np.arange(400) < wrong)[:, None]) for wrong in (100, 120))
    assert interval(gold, [own], [baseline])[1] > 0
    copies = np.where((own != baseline)[:, 0], 1000, np.arange(400))
    assert interval(gold, [own], [baseline], copies)[1] < 0


@pytest.mark.parametrize(("seeds", "baseline_seeds"), [(3, 3), (3, 1), (2, 4)])
def test_the_interval_holds_the_true_difference_when_seeds_matter(
    seeds, baseline_seeds, monkeypatch
):
    monkeypatch.setattr("emovote.reporting.intervals.RESAMPLES", 100)
    rng, held, held_by_rows_alone = np.random.default_rng(0), [], []
    for _ in range(100):
        gold = rng.integers(0, 2, (100, 20)) * 1.0
        luck = rng.random(gold.shape)
        # The settings are equally good. Each seed has an error rate of its own.
        rates = rng.normal(0.2, 0.05, seeds + baseline_seeds)
        given = np.array([np.abs(gold - (luck < rate)) for rate in rates])
        own, baseline = np.hsplit(resample("a", gold, given, np.arange(100)), [seeds])
        _, low, high = difference(own, baseline, seeds == baseline_seeds)
        held.append(low < 0 < high)
        _, low, high = difference(own.mean(1)[:, None], baseline.mean(1)[:, None], True)
        held_by_rows_alone.append(low < 0 < high)
    assert np.mean(held) >= 0.91
    assert np.mean(held_by_rows_alone) < 0.5
