"""Commands that verdicts quote, safe to paste into a shell."""

import shlex

from crdtrack.model.builds import Build
from crdtrack.model.history import COMPATIBILITY, EXPECT, FIDELITY, PRESENCE, Subject
from crdtrack.model.releases import Release


def reproduce_command(build: Build, subject: Subject, last_good: Build | None = None) -> str:
    command = ["crdtrack", "check", build.target, "--kubernetes", str(build.kubernetes)]
    if subject.check == PRESENCE:
        # One build cannot show what it lost, but a comparison with an earlier one does.
        compared = ["--check", COMPATIBILITY, "--against", last_good.target] if last_good else []
        return shlex.join([*command, "--crd", subject.crd, *compared])
    command += _subject_options(subject)
    if subject.check == COMPATIBILITY and build.against:
        command += ["--against", build.against]
    if subject.check == FIDELITY and build.declared:
        command += ["--declared", build.declared]
    if not subject.check.startswith(EXPECT):
        return shlex.join(command)
    show = ["crdtrack", "expectation", "show", subject.check.removeprefix(EXPECT)]
    return f"{shlex.join(show)} | {shlex.join([*command, '--expect', '-'])}"


def waive_command(release: Release, subject: Subject) -> str:
    options = ["--release", str(release), *_subject_options(subject), "--reason", "TEXT"]
    return shlex.join(["crdtrack", "waive", *options])


def _subject_options(subject: Subject) -> list[str]:
    return ["--crd", subject.crd, "--check", subject.check]
