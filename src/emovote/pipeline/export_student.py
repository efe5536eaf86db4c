"""Score a student on dev and test, write model-<name>/, and time that beside its teacher."""

from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.exporting import costs
from emovote.exporting.alone import write_cut_points
from emovote.exporting.card import model_card
from emovote.exporting.credit import credit
from emovote.exporting.gather import Trained, export, trained
from emovote.model.manifest import STUDENT
from emovote.reporting.evaluation import write_metrics
from emovote.reporting.students import SIZE, SPEED
from emovote.reporting.tables import by_system, markdown_table
from emovote.runtime.files import atomic_folder, write_json, write_text
from emovote.student import places

ABOUT = (
    "It is a student: a small network that learnt from a larger model, and any n-grams of that "
    "model. It needs no torch and no download."
)


def main(name: str) -> None:
    params, place = Params(), places.results(name)
    voters = trained({"lexical": params.get("run.members.lexical", list[str])})
    voters[name] = Trained(STUDENT, places.stored(name), places.scores(name))
    scores, summary = write_metrics(params, sorted(voters), place)
    with atomic_folder(places.exported(name)) as folder:
        manifest = export(folder, params, voters, [], places.VOTE_RECIPE, place)
        write_cut_points(folder, manifest, name)
        card = model_card(folder, manifest, credit(params), place, [ABOUT, *_alone(name, scores)])
        write_text(folder / "README.md", card)

    models = {"student": places.exported(name), "teacher": Path("model")}
    dev = tables.read_split("dev")
    speeds = {role: costs.texts_a_second(folder, dev) for role, folder in models.items()}
    summary[SPEED] = {role: speed for role, speed in speeds.items() if speed}
    summary[SIZE] = {role: costs.megabytes(folder) for role, folder in models.items()}
    write_json(places.summary(name), summary)


def _alone(name: str, scores: pd.DataFrame) -> list[str]:
    systems = by_system(scores)
    own = systems[systems["system"] == name].pivot(index="track", columns="split", values="score")
    return [
        "The network alone, without the n-grams, scores:",
        markdown_table(own.rename(str.upper)),
    ]
