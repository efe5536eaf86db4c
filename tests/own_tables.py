"""A user's table through `init`, with no workspace made."""

from unittest import mock

import pandas as pd

from emovote.cli import main
from emovote.core.params import validate
from emovote.data.source import DataSettings
from emovote.data.split import SplitSettings, make_splits
from emovote.workspace import creating


def init_params(tmp_path, *options):
    """What `init` would write into params.yaml."""
    with mock.patch.object(creating, "_fill") as fill:
        main(["init", str(tmp_path / "workspace"), *map(str, options)])
    return fill.call_args.args[1]


def init_table(tmp_path, table, *options, **split):
    """The parameters, and the splits that the pipeline then makes."""
    folder = tmp_path / "data"
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "data.csv", index=False)
    params = init_params(tmp_path, "--data", folder, *options)
    data = validate(params["data"], DataSettings)
    return params, make_splits(folder, SplitSettings(**params["split"] | split), data)


def named_rows(count, names=("joy", "anger", "fear")):
    texts = [f"text number {n}" for n in range(count)]
    return pd.DataFrame({"text": texts, "label": [names[n % len(names)] for n in range(count)]})
