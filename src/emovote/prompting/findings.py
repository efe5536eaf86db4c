"""A search's result, as files that people can read. They hold rows of the data."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from emovote.prompting.asking import Prompt
from emovote.prompting.pool import Pool
from emovote.prompting.search import Candidate
from emovote.runtime.files import write_json, write_text

PROMPTS = "prompts.yaml"
POOL = "examples.json"


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as those lines."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style="|" if "\n" in text else None
    ),
)


def write(folder: Path, tried: list[Candidate], keep: int, pool: Pool, notes: dict) -> None:
    prompts = [
        {
            "number": candidate.number,
            "score": round(candidate.score, 4),
            "kept": rank < keep,
            "round": candidate.round,
            "operator": candidate.operator,
            "parent": candidate.parent,
            "template": candidate.prompt.template,
            "examples": {place: pool.examples[place].text for place in candidate.prompt.examples},
        }
        for rank, candidate in enumerate(tried)
    ]
    content = {"prompts": prompts, **notes}
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    write_text(folder / PROMPTS, yaml.dump(content, Dumper=_Dumper, **options))
    write_json(folder / POOL, pool.model_dump(mode="json"))


def read(folder: Path) -> tuple[list[Prompt], Pool, dict]:
    """The prompts that were kept, the examples, and the notes."""
    notes = yaml.safe_load((folder / PROMPTS).read_bytes())
    entries = [entry for entry in notes.pop("prompts") if entry["kept"]]
    kept = [Prompt(entry["template"], tuple(entry["examples"])) for entry in entries]
    return kept, Pool.model_validate_json((folder / POOL).read_bytes()), notes


def by_round(tried: list[Candidate], keep: int) -> pd.DataFrame:
    """After each round: the best score, and the mean score of the prompts that would be kept."""
    rows = []
    for round_ in range(1, max(candidate.round for candidate in tried) + 1):
        scores = pd.Series([candidate.score for candidate in tried if candidate.round <= round_])
        rows.append((round_, scores.max(), scores.nlargest(keep).mean(), len(scores)))
    return pd.DataFrame(rows, columns=["round", "score", "mean_of_kept", "prompts_tried"])
