import pytest
from helpers import ROOT, SAMPLE, read_params, run

from emovote.cli import main


def init(folder, *options):
    main(["init", str(folder), *options])


def test_a_workspace_is_committed_and_has_the_chosen_data_and_profile(tmp_path):
    init(tmp_path, "--profile", "lexical", "--languages", "ENG, deu")
    params = read_params(tmp_path)
    assert params["data"] == {
        "source": "semeval",
        "languages": ["eng", "deu"],
        "tracks": ["a", "b"],
        "cross_lingual": False,
    }
    assert params["run"] == params["profiles"]["lexical"]
    text = (tmp_path / "params.yaml").read_text("utf-8")
    assert "# What runs." in text
    assert "&" not in text
    assert run(tmp_path, "git", "status", "--porcelain") == ""
    assert "src/emovote/pipeline/vote.py" in run(tmp_path, "git", "ls-files")


def test_a_track_that_the_languages_lack_is_left_out(tmp_path):
    init(tmp_path, "--languages", "hin")
    assert read_params(tmp_path)["data"]["tracks"] == ["a"]


@pytest.mark.parametrize(
    ("options", "encoders"),
    [
        (["--languages", "eng,deu"], ["labse_tuned", "roberta_large_english"]),
        (["--languages", "deu"], ["labse_tuned"]),
        (["--data", str(SAMPLE / "track_a/train/deu.csv")], ["labse_tuned"]),
        (
            ["--data", str(SAMPLE / "track_a/train/eng.csv"), "--languages", "eng"],
            ["labse_tuned", "roberta_large_english"],
        ),
    ],
)
def test_a_member_for_other_languages_is_left_out(tmp_path, options, encoders):
    init(tmp_path, *options)
    params = read_params(tmp_path)
    assert params["profiles"]["cpu"]["members"]["encoder"] == encoders
    running = [name for kind in ("embedding", "encoder") for name in params["run"]["members"][kind]]
    assert any("english" in name for name in running) == ("roberta_large_english" in encoders)
    assert params["profiles"]["bert"]["members"]["bert"] == ["bert_paper"]


def test_the_users_git_identity_is_used(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname = tester\nemail = tester@example.org\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    init(tmp_path / "new")
    assert run(tmp_path / "new", "git", "log", "--format=%an %ae") == "tester tester@example.org\n"


def test_own_data_is_tracked_by_dvc_and_not_by_git(tmp_path):
    init(tmp_path, "--data", str(SAMPLE))
    tracked = run(tmp_path, "git", "ls-files", "data/sources/own*")
    assert tracked == "data/sources/own.dvc\n"
    assert len(list(tmp_path.glob("data/sources/own/*/*/*.csv"))) == 18


def test_a_users_files_are_never_overwritten(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    for target in (tmp_path, tmp_path / "params.yaml"):
        with pytest.raises(SystemExit, match="already exists"):
            init(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--profile", "lexcal"], "Did you mean lexical"),
        (["--languages", "eng,fra"], "unknown language 'fra'"),
        (["--languages", "hin", "--tracks", "b"], "have data for a only"),
        (["--languages", ","], "--languages is empty"),
        (["--data", "nowhere"], "no file or folder 'nowhere'"),
        (["--data", str(ROOT / "tests")], "not in the task's layout"),
    ],
)
def test_a_refused_init_leaves_nothing(tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        init(tmp_path / "new", *options)
    assert not list(tmp_path.iterdir())
