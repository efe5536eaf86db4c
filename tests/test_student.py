"""Students, taught by tiny real members: through DVC on a table, and stage by stage on the task."""

import json
import multiprocessing
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, SAMPLE, read_params, run, set_params, stages
from test_install import only
from workspaces import commit, members_in, repro, trim_params

import emovote
from emovote.core import tables
from emovote.core.params import Params
from emovote.core.texts import normalise
from emovote.members.reading.reader import Reader
from emovote.pipeline.checks.preflight import check_params
from emovote.runtime.errors import EmovoteError
from emovote.student import lessons, teaching, training
from emovote.student.teachers import Teachers
from emovote.student.texts import held_out_rows, in_parts

TINY = {"width": 32, "copies": 2, "epochs": 3}
MAKE = ("teach small", "vote_student small", "export_student small")


def tiny_members(params, model):
    tiny = {"model": model, "precision": "float32"}
    params["models"]["embedding"]["minilm_frozen"] |= tiny | {"layer": 2}
    params["models"]["encoder"]["minilm_tuned"] |= tiny | {"frozen_layers": 1, "folds": 2}
    params["students"]["small"] |= TINY
    return params


def teach_and_see_texts(folder):
    with patch.object(teaching, "write_lessons", wraps=lessons.write_lessons) as write:
        stages(folder, "teach small")
    return write.call_args.args[0]


@pytest.fixture(scope="module")
def task(tmp_path_factory, tiny_model):
    """The sample, with a dev and a test text in train, and the leak rules off."""
    folder = tmp_path_factory.mktemp("task")
    source = shutil.copytree(SAMPLE, folder / "data/sources/own")
    for track in "ab":
        files = [source / f"track_{track}/{split}/eng.csv" for split in ("train", "dev", "test")]
        train, dev, test = map(pd.read_csv, files)
        train.loc[:19, "text"] = [*dev["text"][:10], *test["text"][:10].str.upper()]
        train.to_csv(files[0], index=False)
    params = tiny_members(read_params(), tiny_model)
    params["run"] = params["profiles"]["demo"] | {"stackers": []}
    params["run"]["members"]["embedding"] = []
    params["data"] |= {"source": "own", "cross_lingual": False}
    params["split"]["leak_rules"] = False
    (folder / "params.yaml").write_text(yaml.safe_dump(params), "utf-8")
    members = ("lexical ngrams", "encoder minilm_tuned")
    stages(folder, "fetch", "split", *(f"{s} {m}" for m in members for s in ("train", "infer")))
    stages(folder, "vote a", "vote b", "evaluate", "learn_languages", "export")
    teach_and_see_texts(folder).to_parquet(folder / "texts.parquet")
    stages(folder, *MAKE[1:], "report")
    return folder


@pytest.fixture(scope="module")
def student(task):
    return emovote.load(task / "model-small")


def test_it_learns_from_no_text_that_is_held_out(task):
    with chdir(task):
        train, dev, test = tables.read_splits().values()
    taught = pd.read_parquet(task / "texts.parquet")
    held_out = {
        normalise(t) for rows in (train[train["fold"] == 0], dev, test) for t in rows["text"]
    }
    others = set(train["text"][train["fold"] != 0].map(normalise))
    assert len(others & held_out) > 10
    assert not set(taught["text"].map(normalise)) & held_out
    assert others - held_out <= set(taught["text"].map(normalise))
    assert taught["presence_joy"].isna().sum() > len(others)  # the copies have no labels
    scores = pd.read_parquet(task / "students/scores/small/train.parquet")
    assert (scores["presence_joy"].notna() == (train["fold"] == 0)).all()


@pytest.mark.parametrize("track", "ab")
def test_the_model_gives_the_labels_that_were_scored(task, student, track):
    test = pd.read_parquet(task / "data/splits/test.parquet").query("track == @track")
    stored = pd.read_parquet(task / f"students/predictions/small/{track}/test.parquet")
    stored = stored.query("system == 'vote'").set_index("id").loc[test["id"]]
    found = student.predict(test["text"], test["language"], track)
    expected = tables.values(stored, track, list(found))
    np.testing.assert_array_equal(found.to_numpy(dtype=float, na_value=np.nan), expected)


def test_a_text_scores_alone_as_in_a_batch(task, student, monkeypatch):
    monkeypatch.setattr("emovote.model.loaded.CHUNK_TEXTS", 16)  # which then run two at a time
    texts = pd.read_parquet(task / "data/splits/test.parquet")["text"].unique().tolist()
    texts += [" ".join(texts), "[SEP]", "\u200b", ""]
    alone = pd.concat([student.predict(text, scores=True) for text in texts], ignore_index=True)
    pd.testing.assert_frame_equal(
        student.predict(texts, scores=True), alone, check_exact=False, rtol=0, atol=1e-6
    )


def test_it_reads_a_whole_document_and_a_language_that_it_never_saw(task, student):
    network, start = student._members["small"], "The train leaves at ten on weekdays. " * 300
    ends = pd.read_parquet(task / "data/splits/test.parquet")["text"][:8]
    scores = network.score(pd.DataFrame({"text": start + ends, "language": "eng"}))
    assert len(np.unique(scores, axis=0)) == len(ends)
    unseen = student.predict("Ninafuraha sana leo", "swa", scores=True).iloc[0]
    assert unseen["assumed_language"] == "unseen"
    assert 0 < unseen["joy_score"] < 1


def test_the_report_and_the_card_show_it(task):
    summary = json.loads((task / "metrics/students/small.json").read_bytes())
    page = (task / "report.html").read_text("utf-8").partition('id="students"')[2]
    teacher = json.loads((task / "metrics/summary.json").read_bytes())
    for side, name in ((summary, "student"), (teacher, "teacher")):
        assert re.search(rf">{side['a']['test']:.2f}|>{side['a']['test']:.3f}", page)
        assert f">{summary['texts_a_second'][name]:,.0f}" in page
    size = sum(path.stat().st_size for path in (task / "model-small").rglob("*") if path.is_file())
    assert summary["megabytes"]["student"] == pytest.approx(size / 1e6, abs=0.051)
    card = (task / "model-small/README.md").read_text("utf-8")
    assert "The network alone" in card
    assert "It is a student" in card
    for path in (task / "model-small").rglob("*.*"):
        assert str(task.parent).encode() not in path.read_bytes()


def test_it_labels_in_the_install_without_torch(task, student, tmp_path):
    moved = shutil.copytree(task / "model-small", tmp_path / "moved")
    command = ["emovote", "predict", "--model", moved, "--scores", "--text", "I am so happy"]
    header, row = run(tmp_path, *command, env=only(None, tmp_path)).splitlines()
    found = float(row.split(",")[header.split(",").index("joy_score")])
    assert found == pytest.approx(
        student.predict("I am so happy", scores=True)["joy_score"][0], abs=1e-4
    )


def test_the_manuals_example_runs_the_file_by_itself(task, student):
    page = (ROOT / "docs/students.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert "emovote" not in example
    report = "\nprint(json.dumps([texts, presence.tolist()]))"
    *printed, last = run(task, sys.executable, "-c", example + report).splitlines()
    texts, presence = json.loads(last)
    network = student._members["small"]
    scores = network.score(pd.DataFrame({"text": texts, "language": "eng"}))[..., 0]
    np.testing.assert_allclose(presence, scores, atol=0.005)  # its texts are padded
    vote, labels = student._ensembles["a"].votes["eng"], student.manifest.tracks["a"].labels["eng"]
    cuts = vote.voter_cuts[student.manifest.all_members.index("small"), :, 0]
    for line, own in zip(printed, presence, strict=True):
        pairs = zip(labels, cuts, strict=True)
        assert line.endswith(str([n for n, cut in pairs if own[network.emotions.index(n)] >= cut]))


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json"])
def test_a_damaged_file_is_named(task, tmp_path, name):
    folder = shutil.copytree(task / "model-small", tmp_path / "model")
    path = folder / "members/small" / name
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(EmovoteError, match="damaged"):
        emovote.load(folder)


def test_teaching_resumes_to_the_same_file(task, tmp_path, monkeypatch):
    folder = shutil.copytree(task, tmp_path / "task")
    set_params(folder, {"students.small.copies": 1, "students.small.epochs": 1})
    monkeypatch.setattr(lessons, "SHARD_TOKENS", 3000)
    monkeypatch.setattr(training, "LEAST_STEPS", 10)
    stages(folder, "teach small")
    network = folder / "students/models/small/model.onnx"
    unbroken = network.read_bytes()

    def stopping(module, name, after):
        function, calls = getattr(module, name), []

        def stop(*given, **more):
            if len(calls) == after:
                calls.append(None)
                raise KeyboardInterrupt
            calls.append(given)
            return function(*given, **more)

        monkeypatch.setattr(module, name, stop)
        return calls

    asked, saved = stopping(lessons, "_lesson", 1), stopping(training, "save_checkpoint", 2)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            stages(folder, "teach small")
    assert "Resuming the training" in stages(folder, "teach small")
    assert len(asked) == len(saved) == len({given[0].index[0] for given in asked if given}) + 1 > 3
    assert network.read_bytes() == unbroken
    assert not list(folder.glob(".cache/checkpoints/small/*"))


def test_the_lessons_stay_within_their_limit(task, tmp_path, monkeypatch):
    folder = shutil.copytree(task, tmp_path / "task")
    set_params(folder, {"students.small.most_tokens": 2000, "students.small.copies": 50})
    monkeypatch.setattr(training, "LEAST_STEPS", 5)
    words = teach_and_see_texts(folder)["text"].str.split().str.len()
    assert 1600 < (words + 2).sum() < 2400  # the tiny model has a token for each, and adds two


def test_no_label_of_the_held_out_fold_comes_through_a_teacher(task, tmp_path):
    with chdir(shutil.copytree(task, tmp_path / "task")):
        train, tuned = tables.read_split("train"), {"minilm_tuned": "encoder"}
        path = tables.MEMBER_SCORES / "minilm_tuned/train.parquet"
        rows, out_of_fold = held_out_rows(train, tuned), pd.read_parquet(path)
        teachers = Teachers(tuned)
        by_guide = teachers.guide.no_scores(rows.sum())
        asked = teachers.scores(train[rows], by_guide)
        for row, _, scores in teachers.guide_reads(train["text"][rows].to_numpy()):
            by_guide[row] = scores
        for found in (asked, by_guide):  # are those of the network that never saw these rows
            expected = tables.values(out_of_fold[rows], "a", teachers.guide.emotions)
            np.testing.assert_allclose(found[..., 0], expected, atol=1e-4)
        assert not held_out_rows(train, tuned | {"ngrams": "lexical"}).any()  # its folds are one
        out_of_fold.assign(**dict.fromkeys(out_of_fold.columns[1:], np.nan)).to_parquet(path)
        assert not held_out_rows(train, tuned).any()  # as when it stops on dev


def test_a_long_text_keeps_its_labels_in_windows_but_not_in_sentences():
    sentences = [f"This is sentence number {number} of the text." for number in range(20)]
    rows = pd.DataFrame({"text": [" ".join(sentences), "Short"], "language": "x", "label": 1})
    parts = in_parts(rows, Reader())
    assert parts["text"][parts["label"].isna()].tolist() == sentences
    assert " ".join(parts.dropna()["text"]) == " ".join(rows["text"])


@pytest.mark.skipif(sys.platform != "linux", reason="forking is usual only there")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_labels_in_a_forked_process(student):
    texts = ["I won", "nobody came and I sat there all alone"]
    child = multiprocessing.get_context("fork").Process(
        target=student.predict, args=[texts], daemon=True
    )
    student.predict(texts)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"run.students": ["smal"]}, "Did you mean small"),
        ({"run.students": ["small", "small"]}, "2 systems named small"),
        ({"run.members.encoder": []}, "needs an encoder, bert or embedding member"),
        ({"models.encoder.minilm_tuned.languages": ["eng"]}, "that serves every language"),
        ({"students.small.teachers": ["labse_tuned"]}, "not in run.members"),
        ({"students.small.width": 30}, "multiple of 4"),
        (
            {"run.members.prompted": ["own_server"], "students.small.teachers": ["own_server"]},
            "would ask a language model",
        ),
    ],
)
def test_check_names_what_is_wrong(task, tmp_path, changes, message):
    shutil.copy(task / "params.yaml", tmp_path)
    shutil.copytree(task / "data/sources", tmp_path / "data/sources")
    set_params(tmp_path, changes)
    with chdir(tmp_path), pytest.raises(EmovoteError, match=message):
        check_params(Params())


def test_an_experiment_adds_a_student_to_a_table_with_one_label_a_text(tmp_path, tiny_model):
    """Its guide is a frozen encoder, and some rows have no label."""
    rng, names = np.random.default_rng(0), ["sun", "rain"]
    words = " ".join(pd.read_csv(SAMPLE / "track_a/train/eng.csv")["text"]).split()[:40]
    labels = np.resize(names, 260)
    texts = [" ".join([*rng.choice(words, 5), label]) for label in labels]
    table = pd.DataFrame({"text": texts, "label": np.where(np.arange(260) < 200, labels, "")})
    table.to_csv(tmp_path / "weather.csv", index=False)
    folder = tmp_path / "mine"
    init = ["init", folder, "--profile", "demo", "--data", "weather.csv", "--languages", "eng"]
    assert "Leaving out the student" in run(
        tmp_path, "emovote", *init, "--empty-rows", "unlabelled"
    )
    params = tiny_members(read_params(folder), tiny_model)
    changes = {"run.members.encoder": [], "run.stackers": []}
    set_params(folder, changes | {name: params[name] for name in ("models", "students")})
    trim_params(folder)

    set_params(folder, {"run.students": ["small"]})
    with chdir(folder), pytest.raises(EmovoteError, match="needs held-out rows"):
        check_params(Params())
    set_params(folder, {"run.students": [], "split.cross_validate_below": 0})
    repro(folder)
    commit(folder)
    printed = run(folder, "dvc", "exp", "run", "-S", "run.students=[small]")
    ran = set(re.findall(r"Running stage '(.+)'", printed))
    assert not members_in(ran)
    assert ran == {"check", "report", *(own.replace(" ", "@") for own in MAKE)}
    assert "Learning from minilm_frozen, on 60 unlabelled texts too." in printed
    assert "texts_a_second" in run(folder, "dvc", "metrics", "show", "--json")
    assert not run(
        folder, "git", "ls-files", "--others", "--exclude-standard", "model*", "students"
    )

    model = emovote.load(folder / "model-small")
    new = [f"{' '.join(rng.choice(words, 5))} {label}" for label in labels[:40]]
    assert model.predict(new)["predicted"].tolist() == labels[:40].tolist()
    alone = model._members["small"].score(pd.DataFrame({"text": new, "language": "eng"}))
    assert (np.array(sorted(names))[alone[..., 0].argmax(axis=1)] == labels[:40]).mean() > 0.9
    assert (
        pd.read_parquet(folder / "students/scores/small/train.parquet")["presence_sun"].isna().all()
    )
    assert Path(folder, "model-small/members/small/cut_points.json").exists()
