"""`emovote download`: all that a run takes from the internet, for machines that lack it."""

import tempfile
from pathlib import Path

from emovote.core.params import Params
from emovote.data.fetch import fetch
from emovote.data.source import DataSettings, files_to_fetch
from emovote.ensemble.roster import Members
from emovote.members.contract.stored import base_model
from emovote.model.bases import download_base


def download(params: Params) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # `fetch` keeps what it downloads
        fetch(files_to_fetch(params.get("data", DataSettings)), Path(scratch, "raw"))
    holders = [
        base_model(params.get(f"models.{kind}.{name}", dict))
        for kind, names in params.get("run.members", Members).items()
        for name in names
    ]
    for model in dict.fromkeys(holder["model"] for holder in holders if holder):
        download_base(model)
        print(f"{model} is here.")
