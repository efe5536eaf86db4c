"""Where a student's files are. Under students/, they lie as the members' do in the workspace."""

from pathlib import Path

from emovote.ensemble.outputs import METRICS, Place

STUDENTS = Path("students")
STUDENT_METRICS = METRICS / "students"
VOTE_RECIPE = "student"  # under `votes` in params.yaml


def stored(name: str) -> Path:
    return STUDENTS / "models" / name


def scores(name: str) -> Path:
    return STUDENTS / "scores" / name


def results(name: str) -> Place:
    return Place(STUDENTS / "predictions" / name, STUDENT_METRICS / name)


def summary(name: str) -> Path:
    """Its scores; and its speed and size, with its teacher's."""
    return STUDENT_METRICS / f"{name}.json"


def exported(name: str) -> Path:
    return Path(f"model-{name}")
