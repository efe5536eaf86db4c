"""The report, as one HTML page that needs no network and runs no script; and the results chart."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from emovote.ensemble.outputs import VOTE
from emovote.reporting import views
from emovote.reporting.caveats import CROSS_VALIDATED, on_split
from emovote.reporting.intervals import RESAMPLES
from emovote.reporting.results import PUBLISHED

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,  # texts, labels and languages all come from users' files
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.tests["missing"] = pd.isna
_templates.filters["on_split"] = on_split


def render(template: str, **content: Any) -> str:
    shared = {"published_names": PUBLISHED, "resamples": RESAMPLES, "views": views}
    shared |= {"VOTE": VOTE, "CROSS_VALIDATED": CROSS_VALIDATED}
    return _templates.get_template(template).render(shared | content)
