"""Phrases that the messages of the offline commands share."""

from collections.abc import Collection, Sequence

from crdtrack.model.text import did_you_mean, one_line

_NAMES_SHOWN = 3


def listing(names: Sequence[str]) -> str:
    hidden = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")


def name_of(targets: Sequence[str]) -> str:
    if len(targets) > 1:
        return "any of the targets"
    return "standard input" if targets[0] == "-" else one_line(targets[0])


def suggestion(crd_name: str, known: Collection[str]) -> str:
    """People type the plural alone, as they would to `oc`."""
    if in_a_group := sorted(full for full in known if full.startswith(f"{crd_name}.")):
        return f"; did you mean {in_a_group[0]}?"
    return did_you_mean(crd_name, sorted(known))
