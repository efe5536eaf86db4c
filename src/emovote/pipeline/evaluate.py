"""Score every member, every stacker and the vote on dev and test."""

from emovote.core.params import Params
from emovote.ensemble.outputs import ENSEMBLE, METRICS
from emovote.ensemble.roster import Members, member_names
from emovote.reporting.evaluation import write_metrics
from emovote.reporting.tables import plot_data
from emovote.runtime.files import write_csv, write_json


def main() -> None:
    params = Params()
    members = member_names(params.get("run.members", Members))
    scores, summary = write_metrics(params, members, ENSEMBLE)
    write_json(METRICS / "summary.json", summary)
    for name, data in plot_data(scores).items():
        write_csv(METRICS / "plots" / f"{name}.csv", data)
