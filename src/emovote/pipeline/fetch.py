"""Download or copy the chosen languages and tracks into data/raw."""

from emovote.core.params import Params
from emovote.data.fetch import fetch
from emovote.data.source import RAW, DataSettings, files_to_fetch


def main() -> None:
    fetch(files_to_fetch(Params().get("data", DataSettings)), RAW)
