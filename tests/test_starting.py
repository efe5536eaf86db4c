"""`init --start-from`, and small tables: from a format-1 model with tiny tuned encoders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FORMAT_1, fit, read_params, run, set_params, unpack_every_kind
from safetensors.numpy import load_file, save_file
from workspaces import repro, summary, trim_params

import emovote
from emovote.cli import main
from emovote.members.contract.member import member_type
from emovote.runtime.errors import EmovoteError
from emovote.workspace import rosters
from emovote.workspace.starting import Start, copy_start


@pytest.fixture(scope="module")
def with_api(tmp_path_factory):
    return unpack_every_kind(tmp_path_factory.mktemp("old"))


@pytest.fixture
def start(with_api, tmp_path, monkeypatch):
    """Its `encoder` alone, with the check of the members that it has lost taken out."""
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(with_api, tmp_path / "start")
    manifest = json.loads((folder / "model.json").read_bytes())
    manifest["members"] = {"minilm_tuned": manifest["members"]["minilm_tuned"]}
    for track in manifest["tracks"].values():
        track["members"] = ["minilm_tuned"]
    (folder / "model.json").write_text(json.dumps(manifest))
    kept = {k: v for k, v in load_file(folder / "probes.safetensors").items() if "_tuned" in k}
    save_file({"member minilm_tuned": kept["member minilm_tuned"]}, folder / "probes.safetensors")
    return folder


@pytest.fixture
def table(train, tmp_path):
    """Eight rows for each of three labels, of which the start knows one by another name."""
    names = np.select(
        [train["presence_fear"] > 0, train["presence_joy"] > 0], ["wet", "happy"], "dull"
    )
    rows = train.assign(label=names).drop_duplicates("text").groupby("label").head(8)
    rows[["text", "label"]].to_csv(tmp_path / "few.csv", index=False)
    return rows


def init(*options):
    main(["init", "new", "--data", "few.csv", "--languages", "deu", *map(str, options)])


def test_eight_rows_a_label_end_in_a_model_that_outlives_its_start(start, table, capsys):
    init("--start-from", start, "--profile", "lexical")
    assert "Starting from minilm_tuned: frozen, under a linear model. It knows happy." in (
        capsys.readouterr().out
    )
    shutil.rmtree(start)
    workspace = Path("new").resolve()
    assert "data/start/model.dvc" in run(workspace, "git", "ls-files")
    assert "safetensors" not in run(workspace, "git", "ls-files")
    set_params(workspace, {"run.stackers": ["polynomial"], "votes.default.margin": 1})
    trim_params(workspace)
    repro(workspace)
    assert summary(workspace)["a"]["dev"] > 0.4
    assert "test" not in summary(workspace)["a"]
    assert len(pd.read_parquet(workspace / "data/splits/train.parquet")) == 24

    folder = workspace / "scores/members/minilm_tuned_as_is"
    on_train, on_dev = (pd.read_parquet(folder / f"{s}.parquet") for s in ("train", "dev"))
    on_dev = on_dev[on_train.columns].set_index("id")
    pd.testing.assert_frame_equal(on_dev, on_train.set_index("id"), check_like=True)

    model = shutil.move(workspace / "model", "moved")
    shutil.rmtree(workspace)
    found = emovote.load(model).predict(table["text"])
    assert (found[["dull", "happy", "wet"]].sum(axis=1) == 1).all()
    assert (found["predicted"] == table["label"]).mean() > 0.8
    abroad = emovote.load(model).predict(["sun sun"], "fr", scores=True)
    assert (abroad["assumed_language"][0], abroad["predicted"].notna()[0]) == ("unseen", True)
    card = Path(model, "README.md").read_text("utf-8")
    assert "that model's credit and terms apply too" in card
    assert "model-labelled" in card


def test_a_start_that_will_not_do_is_refused_before_anything_is_made(with_api, start, table):
    weights = start / "members/minilm_tuned/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    for model, message in {
        with_api: "has the API member own_server",
        FORMAT_1: "has no tuned encoder, only ngrams",
        start: "it is damaged",
        Path("nowhere"): "is no exported model",
    }.items():
        with pytest.raises(SystemExit, match=message):
            init("--start-from", model)
        assert not Path("new").exists()


@pytest.fixture
def started(start, train):
    """Members as `init` writes them for many rows; and the start's own scores."""
    params = read_params()
    params["run"] = params["profiles"]["lexical"]
    old = emovote.load(start)._members["minilm_tuned"]
    old.settings = old.settings.model_copy(update={"folds": 1})
    many = train.sample(rosters.TUNE_FROM, replace=True, random_state=0)
    rosters.from_start(params, copy_start(start, Path("data/start/model")), many)
    assert params["run"]["members"]["encoder"] == ["minilm_tuned_further"]

    def started(kind, emotions=("fear", "joy"), **changes):
        (name,) = params["run"]["members"][kind]
        entry = params["models"][kind][name] | {"folds": 1} | changes
        return member_type(kind)(member_type(kind).settings_type(**entry), list(emotions))

    return started, old.score(train)[:, [old.emotions.index(name) for name in ("fear", "joy")]]


@pytest.mark.parametrize("frozen_layers", [1, 2])
def test_before_it_learns_a_tuned_member_is_its_start(started, train, tmp_path, frozen_layers):
    make, expected = started
    still = {"epochs": 1, "learning_rate": 1e-12, "head_learning_rate": 1e-12, "min_steps": 1}
    member = make("encoder", frozen_layers=frozen_layers, **still)
    fit(member, train)
    member.save(tmp_path / "saved")
    Path("data/start/model/minilm_tuned.safetensors").unlink()
    found = member_type("encoder").load(tmp_path / "saved").score(train)
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_before_it_learns_a_frozen_member_follows_its_start_for_shared_labels_only(started, train):
    make, expected = started
    rows = train.rename(columns=lambda name: name.replace("fear", "wet"))
    member = make("embedding", ("wet", "joy"), alpha=1e6)
    fit(member, rows)
    wet, joy = member.score(rows.assign(language="x"))[..., 0].T
    assert np.corrcoef(joy, expected[:, 1, 0])[0, 1] > 0.99
    assert wet.std() < 1e-3 < joy.std()
    assert (member._prepare(rows["text"].to_numpy())[:, -6:-3] == 0.5).all()


def test_a_missing_start_is_named(started):
    settings = started[0]("embedding").settings
    shutil.rmtree("data/start/model")
    with pytest.raises(EmovoteError, match=r"starts from minilm_tuned.*dvc pull"):
        settings.check_resources()


@pytest.mark.parametrize(
    ("base", "languages", "labels", "embedding", "encoder"),
    [
        ("LaBSE", "all", ["joy"], ["old_as_is"], ["roberta_large_english"]),
        (
            "LaBSE",
            "all",
            ["sport"],
            ["labse_frozen", "old_as_is"],
            ["roberta_large_english", "old_further"],
        ),
        (
            "other",
            "all",
            ["joy"],
            ["labse_frozen", "old_as_is"],
            ["labse_tuned", "roberta_large_english"],
        ),
        ("LaBSE", ["deu"], ["joy"], ["labse_frozen"], ["labse_tuned", "roberta_large_english"]),
    ],
)
def test_a_start_replaces_only_the_members_that_it_improves_on(
    train, base, languages, labels, embedding, encoder
):
    params, own = read_params(), {"model": f"sentence-transformers/{base}", "languages": languages}
    rosters.from_start(params, Start(labels, {"old": own}), train.assign(language="eng"))
    members = params["run"]["members"]
    assert (members["embedding"], members["encoder"]) == (embedding, encoder)


@pytest.mark.parametrize("size", ["base", "large"])
def test_a_start_replaces_the_english_member_whatever_its_size(train, size):
    usual, few = read_params(), read_params()
    rosters.for_few_rows(few)
    start = Start(["joy"], {"old": {"model": f"FacebookAI/roberta-{size}", "languages": ["eng"]}})
    for params in (usual, few):
        rosters.from_start(params, start, train.assign(language="eng"))
        assert "roberta" not in str(params["run"]["members"])
        assert "labse_frozen" in params["run"]["members"]["embedding"]


def test_few_rows_without_a_start_tune_no_encoder(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init()
    members = read_params(Path("new"))["run"]["members"]
    assert (members["embedding"], members["encoder"]) == (["labse_frozen"], [])
