"""In a workspace: what its API members will cost. It is free."""

import argparse


def run(options: argparse.Namespace) -> None:
    from emovote.core.params import Params
    from emovote.pipeline.checks.costs import describe, estimate

    print(describe(estimate(Params())))
