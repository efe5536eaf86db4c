"""`emovote upgrade`, on workspaces that emovote 0.1.0's own `init` makes."""

import json
import os
import re
import shutil
import sys
from contextlib import chdir

import pandas as pd
import pytest
from chat_server import ChatServer
from helpers import SAMPLE, read_params, run, set_params
from ruamel.yaml import YAML
from workspaces import append, commit

import emovote
from emovote.cli import main
from emovote.members.contract.member import member_type
from emovote.workspace import record
from emovote.workspace.template import template_files, write_files
from emovote.workspace.upgrading import steps
from emovote.workspace.upgrading.merging import merge
from emovote.workspace.upgrading.rows import describe_changes

# From inside DVC, which these tests call in-process.
pytestmark = pytest.mark.filterwarnings("ignore:_NoneStep:DeprecationWarning")

LEXICAL = "src/emovote/members/lexical.py"
OWN_KIND = '''"""Scores a text by its length."""

import numpy as np

import emovote.data.tables
from emovote.data import tables
from emovote.data.folds import normalise
from emovote.data.source import SPLITS
from emovote.members.contract import (
    Member,
    MemberSettings,
    from_levels,
)
from emovote.runtime.params import Precision, did_you_mean

from .ngrams import fold


class LengthSettings(MemberSettings):
    scale: float


class Length(Member[LengthSettings]):
    settings_type = LengthSettings

    def _fit(self, examples, seed, checkpoints):
        assert emovote.data.tables is tables
        self.tensors["rates"] = from_levels(np.nan_to_num(examples.levels).mean(axis=0))
        return self._score(examples.texts, examples.languages)

    def _score(self, texts, languages):
        lengths = np.array([len(normalise(text)) for text in fold(texts)])
        return np.tanh(lengths * self.settings.scale)[:, None, None] * self.tensors["rates"]


MEMBER = Length
'''


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The files of 0.1.0, which are also all that it needs to run."""
    return record.read_originals(tmp_path_factory.mktemp("empty"), record.Record(1, "0.1.0", ""))


@pytest.fixture(scope="module")
def old_init(released, tmp_path_factory):
    code = tmp_path_factory.mktemp("released")
    write_files(released, code)

    def init(folder, *options):
        command = [sys.executable, "-c", "from emovote.cli import main; main()", "init", folder]
        run(code, *command, *options, env=os.environ | {"PYTHONPATH": str(code / "src")})
        return folder

    return init


@pytest.fixture(scope="module")
def finished(old_init, tmp_path_factory):
    options = ["--profile", "lexical", "--data", "sample", "--languages", "eng"]
    return old_init(tmp_path_factory.mktemp("old") / "my work", *options)


def upgrade(folder, *options):
    with chdir(folder):
        main(["upgrade", *options])


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return {name: content for name, content in files.items() if not name.startswith(".git/")}


def edit(files, name, old, new):
    assert old.encode() in files[name]
    files[name] = files[name].replace(old.encode(), new.encode(), 1)


def load(files, name):
    return YAML(typ="safe").load(files[name])


def add_own_kind(files):
    """As 0.1.0's docs/members.md says."""
    files["src/emovote/members/length.py"] = OWN_KIND.encode()
    pipeline = files["dvc.yaml"].decode()
    copied = pipeline[pipeline.index("  train_lexical:") : pipeline.index("  train_embedding:")]
    own = "  # My own kind.\n" + copied.replace("lexical", "length")
    edit(files, "dvc.yaml", "  train_embedding:", own + "  train_embedding:")
    params = files["params.yaml"].decode()
    for indent in ("\n    ", "\n      "):
        params = params.replace(f"{indent}llm: [", f"{indent}length: []{indent}llm: [")
    files["params.yaml"] = params.replace("length: []", "length: [long]", 1).encode()
    entry = "  length:\n    long: {scale: 0.01, folds: 5}\n"
    edit(files, "params.yaml", "\nmodels:\n", f"\nmodels:\n{entry}")


def test_the_packaged_originals_are_those_of_the_release(released):
    assert record.fingerprint(released) == "739de4ec1c4c540d"


def test_a_used_workspace_runs_after_the_upgrade_and_pays_for_nothing_again(workspace, capsys):
    files = contents(workspace)
    add_own_kind(files)
    edit(files, LEXICAL, "PRIOR_TEXTS = 4", "PRIOR_TEXTS = 7")
    write_files(files | {"shelf/models/earlier/member.json": b"{}"}, workspace)
    append(workspace / ".gitignore", "/notes\n")
    append(workspace / ".dvc/config", "['remote \"store\"']\n    url = ../../store\n")
    gold = pd.concat(map(pd.read_csv, SAMPLE.glob("track_b/*/eng.csv"))).set_index("text")
    with ChatServer(lambda text: gold.drop(columns="id").loc[text].to_dict()) as server:
        price = {"model": "Qwen/Qwen2.5-7B-Instruct", "input": 1, "output": 2}
        changes = {
            "seed": 7,
            "data.tracks": ["b"],
            "run.stackers": [],
            "run.members.lexical": [],
            "run.members.prompted": ["own_server"],
            "models.prompted.own_server.api.address": server.address,
            "models.prompted.own_server.search.rounds": 2,
            "prices": [price],
        }
        set_params(workspace, changes)
        run(workspace, "dvc", "repro", "infer_prompted", "train_length")
        commit(workspace)
        assert server.paid > 50
        server.requests.clear()
        before = contents(workspace)
        scores = pd.read_parquet(workspace / "scores/members/own_server/test.parquet")

        upgrade(workspace)
        said, after = capsys.readouterr().out, contents(workspace)
        assert "No row changes split." in said
        assert "search_prompts@own_server" in said
        assert run(workspace, "git", "status", "--porcelain") == ""
        assert run(workspace, "git", "rev-list", "--count", "HEAD") == "3\n"
        kept = ("shelf", "models", "scores", "data/splits", ".cache", ".dvc/c", "dvc.lock")
        assert all(after[name] == before[name] for name in before if name.startswith(kept))
        assert b"PRIOR_TEXTS = 7" in after["src/emovote/members/kinds/lexical.py"]
        assert b"/notes\n" in after[".gitignore"]
        assert not (workspace / "src/emovote/stages").exists()
        params = read_params(workspace)
        assert params["split"]["seed"] == params["seed"] == 7
        assert price in params["prices"]

        printed = run(workspace, "dvc", "repro", "export")
        assert not server.requests
    ran = {line.split("'")[1] for line in printed.splitlines() if line.startswith("Running stage")}
    assert {"train_length@long", "infer_length@long", "export"} <= ran
    assert ran <= set(said.replace(",", " ").split())
    again = pd.read_parquet(workspace / "scores/members/own_server/test.parquet")
    pd.testing.assert_frame_equal(again, scores)
    assert (workspace / "shelf/models/earlier/member.json").exists()


def test_a_tables_workspace_upgrades_and_so_does_a_shallow_clone_later(
    old_init, tmp_path, capsys, monkeypatch
):
    rows = pd.read_csv(SAMPLE / "track_a/train/deu.csv").drop(columns="id")
    retweets = rows[:40].assign(text="RT @anna: " + rows["text"])  # 0.1.0 split these apart
    pd.concat([rows, retweets]).to_csv(tmp_path / "table.csv", index=False)
    first = old_init(tmp_path / "first", "--data", tmp_path / "table.csv")
    before, params = contents(first), read_params(first)
    upgrade(first)
    assert "train_encoder@labse_tuned" in (said := capsys.readouterr().out)
    assert 0 < int(re.search(r"(\d+) of 140 rows change split", said)[1]) <= 80
    after, shipped = contents(first), template_files()
    assert all(
        after[name] == before[name] for name in before if name.startswith("data/sources/own")
    )
    assert {name for name in after if name.startswith("src")} == {
        name for name in shipped if name.startswith("src")
    }
    stages = load(shipped, "dvc.yaml")["stages"]
    del stages["submit"]
    assert load(after, "dvc.yaml")["stages"] == stages
    assert read_params(first)["data"]["table"] == params["data"]["table"]
    assert read_params(first)["run"]["members"] == params["run"]["members"]
    upgrade(first)
    assert "up to date" in capsys.readouterr().out

    # The same version number, with other files.
    edit(shipped, "src/emovote/pipeline/report.py", '"""\n', '"""\n\n# Later.\n')
    monkeypatch.setattr(steps, "template_files", lambda: shipped)
    append(first / "src/emovote/pipeline/report.py", "# Mine.\n")
    commit(first)
    before = contents(first)
    upgrade(first, "--dry-run")
    assert "Nothing was changed." in capsys.readouterr().out
    assert contents(first) == before
    run(tmp_path, "git", "clone", "--depth=1", first.as_uri(), "clone")
    upgrade(tmp_path / "clone/src")
    assert "These stages will rerun:\n  check, report\n" in capsys.readouterr().out
    report = (tmp_path / "clone/src/emovote/pipeline/report.py").read_text("utf-8")
    assert "# Later." in report
    assert report.endswith("# Mine.\n")


def test_rows_that_change_split_are_counted():
    def rows(**splits):
        return pd.DataFrame(
            {"text": text, "split": split, "track": track, "fold": 0}
            for split, texts in splits.items()
            for text in texts
            for track in (["ab"] if split == "train" else "ab")
        )

    old = rows(train="abccd", dev="e", test="f")
    assert describe_changes(old, old) == "No row changes split."
    assert describe_changes(old, rows(train="cd", dev="eg", test="abf")).splitlines()[:4] == [
        "2 of 7 rows change split.",
        "  1 more in dev",
        "  1 of train left out, or merged with a copy",
        "  2 from train to test",
    ]


def damage_record(workspace, **changes):
    files = record.record_files(template_files())
    stored = json.loads(files[record.RECORD]) | changes
    write_files(files | {record.RECORD: json.dumps(stored).encode()}, workspace)


def replace_in(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("change", "committed", "message"),
    [
        (lambda w: append(w / "params.yaml", "#\n"), False, "uncommitted work:\n  M params.yaml"),
        (lambda w: append(w / "dvc.lock", ""), False, r"uncommitted work:\n  \?\? dvc.lock"),
        (lambda w: shutil.rmtree(w / ".git"), False, "git finds no commit"),
        (
            lambda w: replace_in(w / "src/run_stage.py", "emovote.stages.", "mine."),
            True,
            r"(?s)src/run_stage.py: you and the new version changed the same lines.*mine\.",
        ),
        (
            lambda w: set_params(w, {"split.fods": 3}),
            True,
            "would not run: .*split.fods is not a known parameter",
        ),
        (lambda w: damage_record(w, version="10.0.0"), True, "newer than the installed"),
        (lambda w: damage_record(w, format=record.FORMAT + 1), True, "newer than the installed"),
        (lambda w: damage_record(w, fingerprint="0"), True, "cannot be told from emovote's files"),
        (lambda w: append(w / "pyproject.toml", 'name = "emovote"'), True, "emovote's own code"),
        (lambda w: (w / "dvc.yaml").unlink(), True, "no workspace here"),
    ],
)
def test_a_refused_upgrade_says_why_and_changes_nothing(workspace, change, committed, message):
    change(workspace)
    if committed:
        commit(workspace)
    before = contents(workspace)
    with pytest.raises(SystemExit, match=message):
        upgrade(workspace)
    assert contents(workspace) == before


def test_commands_mention_another_version(finished, tmp_path, capsys):
    for command in (["estimate"], ["download"], ["update-data", "new.csv"]):
        with chdir(finished), pytest.raises(SystemExit, match=r"older version.*`emovote upgrade`"):
            main(command)

    main(["init", str(tmp_path), "--profile", "lexical", "--data", "sample"])
    stored = record.read_record(tmp_path)
    assert (stored.format, stored.version) == (record.FORMAT, emovote.__version__)
    upgrade(tmp_path)
    assert "up to date" in capsys.readouterr().out
    for folder, older in ((finished, True), (tmp_path, False)):
        with chdir(folder), pytest.raises(SystemExit, match="nowhere"):
            main(["predict", "--model", "nowhere", "--text", "Oh!"])
        assert ("`emovote upgrade`" in capsys.readouterr().err) == older

    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"emovote {emovote.__version__}\n"


def test_an_unedited_workspace_gets_the_very_files_of_a_new_one(released, tmp_path):
    new = template_files()
    files = merge(released, released, new, 1, tmp_path).files
    yours = ("params.yaml", "prompts")
    assert {name for name in files | new if files.get(name) != new.get(name)} <= {
        name for name in released if name.startswith(yours)
    }
    assert load(files, "params.yaml")["profiles"] == load(new, "params.yaml")["profiles"]


@pytest.mark.parametrize("profile", ["cpu", "lexical"])
def test_only_an_encoder_that_was_not_run_takes_up_a_low_rank(released, tmp_path, profile):
    write_files({"params.yaml": released["params.yaml"]}, tmp_path)
    set_params(tmp_path, {"run": load(released, "params.yaml")["profiles"][profile]})
    new, files = (
        template_files(),
        released | {"params.yaml": (tmp_path / "params.yaml").read_bytes()},
    )
    merged = merge(released, files, new, 1, tmp_path)
    had, has, shipped = (
        load(side, "params.yaml")["models"]["encoder"] for side in (files, merged.files, new)
    )
    if profile == "cpu":
        assert (has["labse_tuned"]["rank"], shipped["labse_tuned"]["rank"]) == (0, 32)
        assert has["labse_tuned"].keys() - had["labse_tuned"].keys() == {"rank"}
        assert "labse_tuned.rank is 0" in "".join(merged.notes)
    else:
        assert has["labse_tuned"] == shipped["labse_tuned"]


@pytest.mark.parametrize(("language", "english"), [("deu", []), ("eng", ["roberta_large_english"])])
def test_a_new_profile_has_only_members_for_the_workspaces_languages(
    released, old_init, tmp_path, language, english
):
    folder = old_init(tmp_path / "old", "--data", "sample", "--languages", language)
    yours = released | {"params.yaml": (folder / "params.yaml").read_bytes()}
    profiles = load(merge(released, yours, template_files(), 1, folder).files, "params.yaml")
    large = profiles["profiles"]["large"]["members"]
    assert large["encoder"] == ["labse_tuned", *english, "xlmr_tuned"]


@pytest.mark.parametrize("profile", ["paper", "bert"])
def test_a_papers_workspace_keeps_its_way_of_reading_and_its_rows(released, tmp_path, profile):
    write_files({"params.yaml": released["params.yaml"]}, tmp_path)
    set_params(tmp_path, {"run": load(released, "params.yaml")["profiles"][profile]})
    yours = released | {"params.yaml": (tmp_path / "params.yaml").read_bytes()}
    merged = merge(released, yours, template_files(), 1, tmp_path)
    params = load(merged.files, "params.yaml")
    members = [(kind, name) for kind, names in params["run"]["members"].items() for name in names]
    assert members
    for kind, name in members:
        settings = member_type(kind).settings_type(**params["models"][kind][name])
        assert settings.long_texts == "start"
        assert (
            kind == "prompted" or not settings.neutral_rows
        )  # a prompt's examples never have them
    assert params["votes"][params["run"]["vote_recipe"]]["needs_words"] is False
    assert (params["data"]["cross_lingual"], params["split"]["cross_validate_below"]) == (False, 0)
    assert "data.cross_lingual is off" in "".join(merged.notes)


def test_an_own_kind_moves_and_its_stages_depend_on_what_it_now_imports(released, tmp_path):
    yours = dict(released)
    add_own_kind(yours)
    files = merge(released, yours, template_files(), 1, tmp_path).files
    stages = load(files, "dvc.yaml")["stages"]
    for stage in ("train", "infer"):
        deps = stages[f"{stage}_length"]["deps"]
        copied = [dep.replace("lexical", "length") for dep in stages[f"{stage}_lexical"]["deps"]]
        assert set(deps) >= {*copied, "src/emovote/data/source.py"}
        assert all(any(name.startswith(dep) for name in files) for dep in deps if "src/" in dep)
    assert b"  # My own kind.\n  train_length:" in files["dvc.yaml"]
    profiles = load(files, "params.yaml")["profiles"]
    assert all(profile["members"]["length"] == [] for profile in profiles.values())
    assert profiles["paper"]["members"]["prompted"] != ["gpt_4o", "deepseek_v3"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("src/emovote/members/length.py", "import fold", "import lost", "imports lost from"),
        ("src/emovote/members/length.py", "MEMBER =", "HERE = __file__\nMEMBER =", "__file__"),
        ("dvc.yaml", "run_stage.py report", "mine.py", "you changed stages.report.cmd"),
    ],
)
def test_what_cannot_be_carried_over_is_named(released, tmp_path, name, old, new, message):
    yours, shipped = dict(released), template_files()
    add_own_kind(yours)
    edit(yours, name, old, new)
    edit(shipped, "dvc.yaml", "run_stage.py report", "run_stage.py report --all")
    with pytest.raises(emovote.EmovoteError, match=message):
        merge(released, yours, shipped, 1, tmp_path)


def test_an_override_that_would_be_skipped_is_named(released, tmp_path):
    base = dict(released)
    hook = "    def _warm_up(self):\n        pass\n\n"
    edit(base, "src/emovote/members/contract.py", "    def connect(", hook + "    def connect(")
    yours = dict(base)
    add_own_kind(yours)
    edit(yours, "src/emovote/members/length.py", "    def _fit(", hook + "    def _fit(")
    with pytest.raises(emovote.EmovoteError, match="overrides _warm_up"):
        merge(base, yours, template_files(), 1, tmp_path)


def test_edits_that_only_touch_the_new_versions_are_kept(released, tmp_path):
    yours, new = dict(released), template_files()
    edit(yours, LEXICAL, "import Ngrams,", "import Ngrams, sparse as matrices,")
    edit(
        yours,
        "dvc.yaml",
        "      - data/raw\n      - src",
        "      - my.txt\n      - data/raw\n      - src",
    )
    edit(yours, "dvc.yaml", "search.csv: {cache: false", "search.csv: {cache: true")
    for side, line in ((yours, b"# mine\n"), (new, b"# later\n")):
        for name in (".gitignore", "prompts/api.yaml"):
            side[name] += line
    edit(new, ".gitignore", "/submission\n", "")
    (tmp_path / "submission").mkdir()
    files = merge(released, yours, new, 1, tmp_path).files
    code = files["src/emovote/members/kinds/lexical.py"]
    assert b"from emovote.members.linear.ngrams import sparse as matrices\n" in code
    assert b"emovote.members.ngrams" not in code
    assert files[".gitignore"].endswith(b"# later\n# mine\n/submission\n")
    assert files["prompts/api.yaml"] == yours["prompts/api.yaml"]
    stages, shipped = (load(side, "dvc.yaml")["stages"] for side in (files, new))
    assert stages["split"]["deps"] == [*shipped["split"]["deps"], "my.txt"]
    assert b"search.csv: {cache: true" in files["dvc.yaml"]


def test_only_entries_that_the_user_neither_changed_nor_runs_follow_new_defaults(
    released, tmp_path
):
    yours, new = dict(released), dict(released)
    edit(yours, "params.yaml", "  folds: 5\n", "  # Few rows.\n  folds: 4  # not 3\n")
    edit(yours, "params.yaml", "languages: all", "languages: [no, eng]")
    edit(yours, "params.yaml", "threshold: 0.4\n    int", "threshold: 4e-1\n    int")
    edit(yours, "params.yaml", "initial_rank: 12\n", "initial_rank: 10\n")
    edit(yours, "params.yaml", "own_server: {spending_cap: 20", "own_server: {spending_cap: 1")
    entry = "    mine: {word_share: 0.25, alpha: 3}\n"
    edit(yours, "params.yaml", "  lexical:\n    ngrams:", f"  lexical:\n{entry}    ngrams:")
    for old, changed in {
        "prompt_pool: 256\n": "prompt_pool: 9\n  # New.\n  added: 1\n",
        "      word_share: 0.25\n": "      share: 0.5\n",
        "alpha: 1.2": "alpha: 2",  # ngrams, which runs
        "layer: 12": "layer: 11",  # minilm_frozen, which does not
        "target_rank: 8": "target_rank: 11",  # smollm, which the user changed
        "    prompted: []\n": "    prompted: []\n    novel: [one]\n",
        "own_server: {spending_cap: 20": "own_server: {backoff: 2, spending_cap: 50",
    }.items():
        edit(new, "params.yaml", old, changed)
    merged = merge(released, yours, new, 2, tmp_path)
    params, text = load(merged.files, "params.yaml"), merged.files["params.yaml"].decode()
    assert (
        "  # Few rows.\n  folds: 4  # not 3\n  prompt_pool: 256\n  # New.\n  added: 1\n\n#" in text
    )
    assert "languages: [no, eng]" in text
    models = params["models"]
    assert models["lexical"]["mine"] == {"share": 0.5, "alpha": 3}
    assert "word_share" not in models["lexical"]["ngrams"]
    assert models["lexical"]["ngrams"]["alpha"] == 1.2
    assert models["embedding"]["minilm_frozen"]["layer"] == 11
    assert models["llm"]["smollm"]["adalora"]["target_rank"] == 8
    assert params["limits"]["own_server"] == {"backoff": 2, "spending_cap": 1, "concurrency": 16}
    assert params["run"]["members"]["novel"] == params["profiles"]["cpu"]["members"]["novel"] == []
    assert "models.lexical.ngrams.alpha: 1.2 (the default is 2)" in "".join(merged.notes)
