"""Learn to tell the languages apart, for texts that come to the exported model without one."""

from emovote.core import tables
from emovote.core.tensors import write_tensors
from emovote.model.languages import LANGUAGE_PROFILES, learn_profiles


def main() -> None:
    write_tensors(LANGUAGE_PROFILES, learn_profiles(tables.read_split("train")))
