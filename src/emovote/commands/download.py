"""In a workspace: get its data and base models, to run offline."""

import argparse


def run(options: argparse.Namespace) -> None:
    from emovote.core.params import Params
    from emovote.workspace.offline import download

    download(Params())
    print("With no internet, run: HF_HUB_OFFLINE=1 dvc repro")
