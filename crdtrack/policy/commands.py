"""Commands that verdicts quote, safe to paste into a shell."""

import shlex

from crdtrack.model.history import Subject
from crdtrack.model.releases import Release


def reproduce_command(target: str, kubernetes: object, subject: Subject) -> str:
    return shlex.join(
        ["crdtrack", "check", target, "--kubernetes", str(kubernetes), *_subject_options(subject)]
    )


def waive_command(release: Release, subject: Subject) -> str:
    options = ["--release", str(release), *_subject_options(subject), "--reason", "TEXT"]
    return shlex.join(["crdtrack", "waive", *options])


def _subject_options(subject: Subject) -> list[str]:
    return ["--crd", subject.crd, "--check", subject.check]
