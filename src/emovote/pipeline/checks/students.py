"""Whether each student in the roster can be taught."""

from emovote.core.params import Params
from emovote.core.tables import facts_of
from emovote.data.source import DataSettings
from emovote.ensemble.roster import Roster
from emovote.pipeline.checks.costs import current_splits
from emovote.runtime.errors import EmovoteError, require_for_training
from emovote.student.places import VOTE_RECIPE, stored
from emovote.student.settings import StudentSettings, choose_teachers


def check_students(
    params: Params, run: Roster, catalogue: dict[str, StudentSettings], languages: set[str]
) -> None:
    for name in run.students:
        (guide, kind), *_ = choose_teachers(name, catalogue[name], params, languages).items()
        if not stored(name).exists():  # or anyone can tune its vote, with no base model
            _require_tokenizer_file(params.get(f"models.{kind}.{guide}.model", str))
    if not run.students:
        return
    require_for_training("onnx", "onnxruntime")
    params.get(f"votes.{VOTE_RECIPE}", dict)
    if (
        params.get("data", DataSettings).table
        and facts_of(current_splits(params).train).cross_validated
    ):
        raise EmovoteError(
            f"the student {run.students[0]} needs held-out rows for its cut points, but this "
            "table is so small that it is cross-validated. Label more rows, set "
            "split.cross_validate_below to 0, or set run.students to []."
        )


def _require_tokenizer_file(model: str) -> None:
    from emovote.core.hub import load_tokenizer  # it imports transformers

    if not hasattr(load_tokenizer(model), "backend_tokenizer"):
        raise EmovoteError(
            f"the tokenizer of {model} cannot be written as tokenizer.json, which a student "
            "needs. Name another member first in its `teachers`."
        )
