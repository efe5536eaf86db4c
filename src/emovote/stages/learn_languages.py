"""Learn to tell the languages apart, for texts that come to the exported model without one."""

from emovote.data import tables
from emovote.model.languages import LANGUAGE_PROFILES, learn_profiles
from emovote.runtime.tensors import write_tensors


def main() -> None:
    write_tensors(LANGUAGE_PROFILES, learn_profiles(tables.read_split("train")))
