import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, read_params, run, set_params

from emovote.core.params import Params
from emovote.data.source import DataSettings
from emovote.members.contract.member import member_type
from emovote.pipeline import check as check_stage
from emovote.pipeline.checks.preflight import check_params
from emovote.runtime.errors import EmovoteError

TUNED = "models.encoder.minilm_tuned"
GPT = "models.prompted.gpt_4o"
OF_KIND = {
    "embedding": "minilm_frozen",
    "bert": "bert_tuned",
    "llm": "smollm",
    "prompted": "flan_t5",
}


@pytest.fixture
def check(tmp_path, monkeypatch, tiny_model):
    """The task's source, with a lexical member and a tiny encoder."""
    shutil.copy(ROOT / "params.yaml", tmp_path)
    shutil.copytree(ROOT / "data/sources", tmp_path / "data/sources")
    shutil.copytree(ROOT / "prompts", tmp_path / "prompts")
    monkeypatch.chdir(tmp_path)
    members = {"lexical": ["ngrams"], "embedding": [], "encoder": ["minilm_tuned"]}
    tiny = {"run.members": members, f"{TUNED}.model": tiny_model, f"{TUNED}.frozen_layers": 1}

    def check(changes):
        set_params(tmp_path, tiny | changes)
        check_params(Params())

    return check


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sead": 1}, "sead is not a known parameter"),
        ({"votes.paper.marjin": 1}, "votes.paper.marjin is not a known parameter"),
        ({"models.embedding.labse_frozen.gama": 1}, "labse_frozen.gama is not a known parameter"),
        ({"models.encoder.labse_tuned.int8": "maybe"}, r"labse_tuned.int8\b[^.;]*true or false"),
        ({"stackers.default.xgboost.depth": 1}, "xgboost.depth is not a known parameter"),
        ({"stackers.default.lightgbn": {}}, "unknown stacker 'lightgbn'. Did you mean lightgbm"),
        ({"models.lexikal": {"x": {}}}, "models.lexikal, which is no kind of member"),
        ({"votes.default.margin": -1}, "margin is '-1', but should be greater than or equal to 0"),
        ({"votes.default.threshold": "tunde"}, "threshold is 'tunde'"),
        ({"votes.default.threshold": 0}, "should be greater than 0"),
        ({"models.lexical.ngrams.alpha": "nan"}, "alpha is 'nan'"),
        ({"data.languages": ["eng", "fra"]}, "unknown language 'fra'. The data has afr, amh"),
        ({"data.languages": "eng"}, r"should be 'all' or a list such as \[eng, deu\]"),
        ({"data.languages": ["hin"]}, "Track B has no data in these languages"),
        ({"data.tracks": ["c"]}, "data.tracks.0 is 'c'"),
        ({"data.source": "semevl"}, "Did you mean semeval"),
        ({"run.members.lexical": ["ngram"]}, "unknown model 'ngram'. Did you mean ngrams"),
        ({"run.members.lexical": ["ngrams"] * 2}, "2 systems named ngrams"),
        ({"run.members": {"lexical": []}}, "no member in run.members serves afr"),
        ({"run.stackers": ["catboost"]}, "run.stackers.0 is 'catboost'"),
        ({"run.vote_recipe": "papre"}, "Did you mean paper"),
        ({"models.bert.bert_paper.folds": 2}, "bert_paper: stop_on: dev .* folds must be 1"),
        (
            {"run.members": {"bert": ["bert_paper"]}, "run.stackers": ["network"]},
            "no out-of-fold scores for stackers",
        ),
        ({"models.llm.smollm.adalora.target_rank": 12}, "target_rank must be below initial_rank"),
        ({f"{GPT}.api.address": "https://example.org"}, "goes to https://api.openai.com only"),
        ({f"{GPT}.api.address": "http://api.openai.com/v1"}, "goes to https://api.openai.com only"),
        ({f"{GPT}.api.address": "https://me:sk-1@example.org"}, "^(?!.*sk-1).*no password"),
        ({f"{GPT}.api.key_variable": "sk-1"}, "^(?!.*sk-1).*never the key"),
        ({f"{GPT}.api.extra_body": "[1]"}, "extra_body should be quoted JSON"),
        ({f"{GPT}.local": {"model": "m"}}, "needs either api or local"),
        ({f"{GPT}.shots": [3, 2]}, "the least and then the most"),
        ({"limits.gpt4o": {}}, "limits has the unknown member 'gpt4o'. Did you mean gpt_4o"),
        ({"split.folds": 3}, "ngrams runs 5 folds, but split.folds is 3"),
        ({f"{TUNED}.languages": ["xx"]}, "minilm_tuned has the unknown language 'xx'"),
        ({f"{TUNED}.languages": ["deu"], "data.languages": ["eng"]}, "serves none"),
        ({f"{TUNED}.frozen_layers": 4}, "has 3 layers, not 4"),
        ({f"{TUNED}.max_tokens": 512}, "takes up to 130"),
        ({f"{TUNED}.model": "no/such-model"}, "cannot load the model no/such-model"),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value)[:50],
)
def test_a_mistake_gets_one_line_that_names_it(check, changes, message):
    # Of a kind that runs, even the entries that do not are checked.
    kinds = {key.split(".")[1] for key in changes if key.startswith("models.")}
    joining = {f"run.members.{kind}": [OF_KIND[kind]] for kind in kinds & set(OF_KIND)}
    with pytest.raises(EmovoteError, match=message) as error:
        check(joining | changes)
    assert "\n" not in str(error.value)


def test_the_paper_profile_names_all_its_missing_keys(check):
    with pytest.raises(EmovoteError, match=r"set OPENAI_API_KEY.\n.*set DEEPSEEK_API_KEY.$"):
        check({"run": read_params()["profiles"]["paper"]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({f"{GPT}.api.model": "newer"}, "uses newer, which has no price"),
        ({"limits.gpt_4o.spending_cap": 1}, r"about \$\d+.\d\d, and its cap is \$1. Raise limits"),
        (
            {"limits": {}, "prices": [{"model": "gpt-4o-2024-11-20", "input": 99, "output": 9}]},
            r"its cap is \$20\.",
        ),
    ],
    ids=["no price", "over the cap", "the default cap"],
)
def test_spending_is_checked_before_any_request(check, monkeypatch, changes, message):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with pytest.raises(EmovoteError, match=message):
        check({"data.source": "sample", "run.members": {"prompted": ["gpt_4o"]}} | changes)


def test_yaml_does_not_retype_languages_or_small_numbers(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("rate: 2e-05\ndata: {source: own, languages: [no], tracks: [a]}\n")
    assert Params(path).get("rate", float) == 0.00002
    assert Params(path).get("data", DataSettings).languages == ["no"]


def test_the_checkout_runs_the_real_task_with_the_cpu_profile():
    params = read_params()
    assert params["run"] == params["profiles"]["cpu"]
    task = {"source": "semeval", "languages": "all", "tracks": ["a", "b"], "cross_lingual": True}
    assert params["data"] == task


def test_every_profile_names_models_of_the_catalogue():
    params = read_params()
    for profile in params["profiles"].values():
        for kind, names in profile["members"].items():
            assert set(names) <= set(params["models"][kind])


def test_every_entry_of_the_catalogue_is_valid():
    params = Params(ROOT / "params.yaml")
    for kind, entries in params.tree["models"].items():
        for name in entries:
            assert params.get(f"models.{kind}.{name}", member_type(kind).settings_type).folds


def test_the_paper_profile_asks_models_that_have_prices_and_are_not_retired():
    params = read_params()
    names = params["profiles"]["paper"]["members"]["prompted"]
    asked = {params["models"]["prompted"][name]["api"]["model"] for name in names}
    assert asked <= {price["model"] for price in params["prices"]}
    assert asked.isdisjoint({"gpt-4o-2024-11-20", "deepseek-chat"})


def test_a_roster_without_torch_is_checked_without_it(check):
    check({"run": read_params()["profiles"]["lexical"]})
    code = "import sys; from emovote.pipeline.check import main; main(); print(*sys.modules)"
    imported = run(".", sys.executable, "-c", code).split()
    assert "emovote.members.kinds.lexical" in imported
    assert not {"torch", "transformers", "xgboost", "lightgbm", "openai"} & set(imported)


def store_member(name, owner):
    Path("models", name).mkdir(parents=True)
    Path("models", name, "member.json").touch()
    Path("scores/members", name).mkdir(parents=True)
    scores = pd.DataFrame({"id": ["1"]})
    scores.attrs["member"] = owner
    scores.to_parquet(f"scores/members/{name}/train.parquet")


def test_only_what_the_pipeline_made_is_shelved(check):
    check({"run": read_params()["profiles"]["lexical"], "data.tracks": ["a"]})
    store_member("since_deleted", "since_deleted")
    store_member("my_backup", "ngrams")
    mine = ["models/my-bert", "models/xlmr_large", "predictions/mine", "scores/stackers/a/mine"]
    for folder in (*mine, "predictions/b"):
        Path(folder).mkdir(parents=True)
        Path(folder, "config.json").touch()
    check_stage.main()
    assert {str(path.parent) for path in Path("shelf").rglob("*.*")} == {
        "shelf/models/since_deleted",
        "shelf/scores/members/since_deleted",
        "shelf/predictions/b",
    }


def test_a_users_folder_in_a_members_place_stops_the_run_before_dvc_deletes_it(check):
    check({"run": read_params()["profiles"]["lexical"]})
    Path("models/ngrams").mkdir(parents=True)
    Path("models/ngrams/config.json").touch()
    with pytest.raises(EmovoteError, match="models/ngrams, which holds other files"):
        check_stage.main()
