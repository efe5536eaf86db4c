"""Download or copy the chosen languages and tracks into data/raw."""

from emovote.data.fetch import fetch
from emovote.data.source import RAW, DataSettings, list_files, select_files, source_folder
from emovote.runtime.params import Params


def main() -> None:
    settings = Params().get("data", DataSettings)
    fetch(select_files(settings, list_files(source_folder(settings.source))), RAW)
