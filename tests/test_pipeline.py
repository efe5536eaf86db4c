"""`dvc repro` with every kind of member and every stacker: what it makes, and what it reruns."""

import csv
import io
import json
import random
import shutil
import zipfile

import datasets
import pandas as pd
import pytest
from helpers import SAMPLE, read_params, read_rows, run, set_params, write_rows
from safetensors.numpy import load_file, save_file
from sklearn.metrics import f1_score
from workspaces import append, make_workspace, members_in, repro, submission, summary

import emovote
from emovote.cli import main
from emovote.model.manifest import PROBES

MEMBERS = {"ngrams", "minilm_frozen", "minilm_tuned"}
STACKERS = {"network", "xgboost", "lightgbm", "polynomial"}


@pytest.fixture(scope="module")
def tiny_demo(tiny_model):
    return {
        "run": read_params()["profiles"]["demo"],
        "models.embedding.minilm_frozen.model": tiny_model,
        "models.embedding.minilm_frozen.layer": 2,
        "models.encoder.minilm_tuned.model": tiny_model,
        "models.encoder.minilm_tuned.frozen_layers": 2,
        "models.encoder.minilm_tuned.folds": 1,
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_demo):
    return make_workspace(tmp_path_factory.mktemp("pipeline") / "finished", tiny_demo)


def systems(folder):
    return set(pd.read_csv(folder / "metrics/scores.csv")["system"])


@pytest.mark.parametrize("track", "ab")
def test_the_summary_is_the_official_score_of_the_submission(finished, track):
    archive, by_language = zipfile.ZipFile(finished / f"submission/track_{track}.zip"), []
    for path in sorted(SAMPLE.glob(f"track_{track}/test/*.csv")):
        content = archive.read(f"track_{track}/pred_{path.name}").decode()
        header, *rows = csv.reader(io.StringIO(content))
        gold = pd.read_csv(path).drop(columns="text").set_index("id")
        assert (header, [row[0] for row in rows]) == (["id", *gold.columns], list(gold.index))
        given = pd.DataFrame([map(int, row[1:]) for row in rows], gold.index, gold.columns)
        if track == "a":
            by_language.append(f1_score(gold, given, average="macro", zero_division=0))
        else:
            by_language.append(gold.corrwith(given).fillna(0).mean())
    assert summary(finished)[track]["test"] == pytest.approx(sum(by_language) / 3, abs=2e-4)


def test_metrics_tables_and_plots_cover_every_system(finished):
    shown = run(finished, "dvc", "metrics", "show").split()
    assert shown[:5] == ["Path", "a.dev", "a.test", "b.dev", "b.test"]
    assert systems(finished) == MEMBERS | STACKERS | {"vote"}
    assert "| minilm_tuned |" in (finished / "metrics/tables.md").read_text("utf-8")
    plots = run(finished, "dvc", "plots", "show", "--json")
    assert "A: vote" in plots
    assert "curves/minilm_tuned/loss.csv" in plots
    assert "curves/minilm_tuned/validation.csv" in plots


@pytest.fixture
def model(finished, tiny_model, tmp_path):
    """Moved, with the folder of its base model gone."""
    hidden = shutil.move(tiny_model, tmp_path / "hidden")
    yield shutil.copytree(finished / "model", tmp_path / "moved")
    shutil.move(hidden, tiny_model)


def test_a_moved_model_gives_the_submissions_labels(finished, model, tiny_model):
    loaded = emovote.load(model)
    for path in SAMPLE.glob("*/test/*.csv"):
        track, texts = path.parts[-3], pd.read_csv(path)["text"]
        archive = zipfile.ZipFile(finished / f"submission/{track}.zip")
        submitted = pd.read_csv(archive.open(f"{track}/pred_{path.name}")).drop(columns="id")
        labels = loaded.predict(texts, language=path.stem, track=track[-1])
        assert list(labels) == loaded.labels()
        labels = labels.dropna(axis="columns", how="all")
        pd.testing.assert_frame_equal(labels.astype(int), submitted, check_like=True)
        guessed = loaded.predict(texts, track=track[-1])[labels.columns]
        assert (guessed == labels).all(axis=1).mean() > 0.9
    assert not loaded.label(["sun " * 127], ["eng"], "a").truncated.any()
    files = [path for path in model.rglob("*") if path.is_file()]
    assert not [path for path in files if tiny_model.encode() in path.read_bytes()]


def test_predict_says_what_it_read_an_unknown_language_as(model, capsys):
    text = "Ich freue mich so sehr, dass du gekommen bist."
    main(["predict", "--model", str(model), "--text", text, "--language", "other"])
    assert "read as: deu 1" in capsys.readouterr().err


def test_every_language_gets_the_same_columns_and_an_unseen_one_every_label(model):
    texts = ["I am so happy that you came!"] * 3 + ["Мне очень страшно, помогите мне пожалуйста"]
    found = emovote.load(model).predict(texts, ["eng", "English", "fr", None], scores=True)
    assert found["assumed_language"].tolist() == ["eng", "eng", "unseen", "unseen"]
    assert found["disgust"].isna().tolist() == [True, True, False, False]
    assert found.filter(like="_score").stack().dropna().between(0, 1).all()


def test_junk_gets_no_emotion_whatever_the_threshold(model):
    texts = ["12345", "n/a", "https://example.org", "<br>", "a word"]
    found = emovote.load(model).predict(texts, "deu", threshold=0)
    assert found.sum(axis=1).tolist() == [0, 0, 0, 0, 6]


def test_a_threshold_is_for_all_labels_or_one(model, capsys):
    command = ["predict", "--model", str(model), "--text", "Guten Tag", "--language", "de"]
    main([*command, "--threshold", "Joy=0", "--threshold", "1", "--scores"])
    header, row = csv.reader(io.StringIO(capsys.readouterr().out))
    assert [name for name, cell in zip(header, row, strict=True) if cell == "1"] == ["joy"]
    assert (header[-1], row[-1]) == ("assumed_language", "deu")
    for wrong, message in {"jyo=0.3": "Did you mean joy", "30": "from 0 to 1", "x": "like"}.items():
        with pytest.raises(SystemExit, match=message):
            main([*command, "--threshold", wrong])


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("config.json", {"auto_map": {"AutoModel": "mine.Model"}}, "with 'auto_map'"),
        ("config.json", {"attn_implementation": "owner/kernel"}, "with 'attn_implementation'"),
        ("tokenizer_config.json", {"tokenizer_file": "../../../t.json"}, "with 'tokenizer_file'"),
        (
            "model.safetensors.index.json",
            {"weight_map": {"w": "../w.safetensors"}},
            "points outside",
        ),
        ("tokenizer.json", {"model": {"vocab": "../../../words.txt"}}, "for its vocabulary"),
        ("adapter_config.json", {}, "does not belong"),
        ("pytorch_model.bin", {}, "does not belong"),
    ],
)
def test_a_bundled_base_cannot_bring_code_or_other_files(model, name, changes, message):
    (path,) = [base / name for base in model.glob("bases/*")]  # both members share one
    path.write_text(json.dumps((json.loads(path.read_bytes()) if path.exists() else {}) | changes))
    with pytest.raises(emovote.EmovoteError, match=message):
        emovote.load(model)


def test_a_base_model_outside_the_folder_is_not_read(model):
    outside = shutil.move(*model.glob("bases/*"), model.parent / "outside")
    path = model / "members/minilm_tuned/member.json"
    description = json.loads(path.read_bytes())
    description["settings"]["model"] = str(outside)
    path.write_text(json.dumps(description))
    with pytest.raises(emovote.EmovoteError, match="nor a revision on the Hub"):
        emovote.load(model)


def test_an_int8_member_may_round_differently_on_another_machine(model):
    def load(int8, shift):
        description["settings"]["int8"] = int8
        path.write_text(json.dumps(description))
        save_file(probes | {f"{part}/scores": probes[f"{part}/scores"] + shift}, model / PROBES)
        return emovote.load(model)

    path, part = model / "members/minilm_tuned/member.json", "member minilm_tuned"
    description, probes = json.loads(path.read_bytes()), load_file(model / PROBES)
    assert load(int8=True, shift=0.04).tracks == ["a", "b"]
    assert load(int8="rotated", shift=0.07).tracks == ["a", "b"]
    for int8, shift in ((False, 0.04), (True, 0.1), ("rotated", 0.13)):
        with pytest.raises(emovote.EmovoteError, match=f"its {part} does not give the scores"):
            load(int8, shift)


def test_the_report_shows_every_system_curve_and_stage(finished):
    page = (finished / "report.html").read_text("utf-8")
    shown = [*(f"<td>{name}" for name in MEMBERS | STACKERS), "minilm_tuned: loss", "<td>vote b"]
    assert [part for part in shown if part not in page] == []
    assert f'"big">{summary(finished)["a"]["test"]:.2f}'[:-1] in page


def test_datasets_loads_the_splits(finished, tmp_path):
    splits = datasets.load_dataset(str(finished / "data/splits"), cache_dir=str(tmp_path))
    assert splits.num_rows == {"train": 300, "validation": 150, "test": 150}
    assert set(splits["test"]["presence_joy"]) == {None}


def test_a_second_repro_runs_no_stage(workspace):
    assert repro(workspace) == set()
    assert run(workspace, "git", "status", "--porcelain") == ""


def test_editing_a_progress_bar_a_message_or_the_cluster_retrains_nothing(workspace):
    for name in ("progress", "messages", "errors", "cluster"):
        append(workspace / f"src/emovote/runtime/{name}.py", "# edited\n")
    assert repro(workspace) == {"check"}


def test_a_fresh_run_with_noise_for_test_labels_gives_the_same_submission(finished, workspace):
    rng = random.Random(0)
    for path in workspace.glob("data/sources/own/*/test/*.csv"):
        header, *rows = read_rows(path)
        write_rows(path, [header, *(row[:2] + rng.choices("01", k=len(row) - 2) for row in rows)])
    ran = repro(workspace, "--force", "submit", "evaluate")
    assert {"split", "train_encoder@minilm_tuned", "submit"} <= ran
    assert submission(workspace) == submission(finished)
    assert summary(workspace)["a"]["dev"] == summary(finished)["a"]["dev"]
    assert summary(workspace)["a"]["test"] != summary(finished)["a"]["test"]


def test_tuning_the_ensemble_needs_no_member_and_no_base_model(workspace, tiny_model, tmp_path):
    hidden = shutil.move(tiny_model, tmp_path / "hidden")
    try:
        set_params(workspace, {"votes.default.ballots": "labels"})
        assert repro(workspace, "evaluate") == {"check", "vote@a", "vote@b", "evaluate"}
    finally:
        shutil.move(hidden, tiny_model)
    append(workspace / "src/emovote/ensemble/stackers/polynomial.py", "# edited\n")
    append(workspace / "src/emovote/ensemble/cuts.py", "# edited\n")
    assert repro(workspace, "vote") == {
        "check",
        "stack@polynomial-a",
        "stack@polynomial-b",
        "vote@a",
        "vote@b",
    }


def test_members_come_change_and_go_without_retraining_the_others(workspace):
    words = read_params()["models"]["lexical"]["ngrams"] | {"word_share": 1, "languages": ["eng"]}
    changes = {"models.lexical.words": words, "run.members.lexical": ["ngrams", "words"]}
    set_params(workspace, changes | {"run.stackers": ["polynomial"], "run.members.encoder": []})
    assert members_in(repro(workspace)) == {"words"}
    assert systems(workspace) == {"ngrams", "words", "minilm_frozen", "polynomial", "vote"}
    assert "minilm_tuned" not in (workspace / "predictions/a/vote.json").read_text("utf-8")

    set_params(workspace, {"models.lexical.words.alpha": 3})
    assert members_in(repro(workspace, "infer_lexical", "infer_embedding")) == {"words"}

    set_params(workspace, {"run.members.encoder": ["minilm_tuned"]})
    assert repro(workspace, "infer_encoder") == {"check"}
    assert (workspace / "scores/members/minilm_tuned/test.parquet").exists()
