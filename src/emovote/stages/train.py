"""Fit one member, and store it with its out-of-fold scores."""

from emovote.data import tables
from emovote.members.contract import MODELS, member_type, scores_table
from emovote.runtime.files import atomic_folder
from emovote.runtime.params import Params


def main(kind: str, name: str) -> None:
    params, member_class = Params(), member_type(kind)
    settings = params.get(f"models.{kind}.{name}", member_class.settings_type)
    train = tables.read_split("train")
    member = member_class(settings, tables.emotions_in(train))
    scores = scores_table(train, member.fit(train, params.get("seed", int)), member.emotions)
    scores.attrs["settings"] = settings.model_dump(mode="json")  # `check` looks for them
    with atomic_folder(MODELS / name) as folder:
        member.save(folder)
    tables.write_table(scores, tables.MEMBER_SCORES / name / "train.parquet")
