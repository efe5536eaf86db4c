"""`--threshold`, as it is typed."""

from emovote.runtime.errors import EmovoteError


def threshold_of(entries: list[str], labels: list[str]) -> dict[str, float] | None:
    """Each entry is `0.3` for all labels, or `joy=0.3` for one, which comes before that."""
    found: dict[str, float] = {}
    for entry in sorted(entries, key=lambda own: "=" in own):
        name, _, number = entry.rpartition("=")
        try:
            found |= dict.fromkeys([name] if name else labels, float(number))
        except ValueError:
            raise EmovoteError(
                f"--threshold is {entry!r}, but should be like 0.3 or joy=0.3."
            ) from None
    return found or None
