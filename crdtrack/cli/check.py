"""`crdtrack check`."""

import click

from crdtrack.checks.catalog import CHECKS
from crdtrack.cli.check_report import as_junit, as_text
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say, say_json, warn
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Outcome
from crdtrack.model.text import one_line
from crdtrack.offline.check import check_targets
from crdtrack.offline.results import Result

_CHECK_LIST = "\b\nChecks:\n" + "\n".join(
    f"  {name:<12}{known.summary}" for name, known in CHECKS.items()
)


@click.command(epilog=_CHECK_LIST)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@click.option("--check", "checks", metavar="NAME", multiple=True, help="Run only this check.")
@click.option("--crd", "crds", metavar="NAME", multiple=True, help="Check only this CRD.")
@click.option(
    "--kubernetes",
    metavar="X.Y[.Z[-PRE]]",
    help="Judge as this version. Default: the image's, or the newest that serves the file's API.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "junit"]),
    default="text",
    show_default=True,
)
@click.option("-v", "--verbose", is_flag=True, help="Also list passes, warnings and field paths.")
@click.pass_context
def check(
    ctx: click.Context,
    targets: tuple[str, ...],
    checks: tuple[str, ...],
    crds: tuple[str, ...],
    kubernetes: str | None,
    output_format: str,
    verbose: bool,
) -> None:
    """Check the CRDs in files, folders or release images.

    A TARGET is a file, a folder, an archive, - for standard input, HOST/REPO:TAG,
    HOST/REPO@DIGEST or oci:FOLDER:TAG. --check and --crd can be repeated.

    Exit status: 1 if a check fails, else 2 if something could not be judged, else 0.
    """
    version = None if kubernetes is None else KubernetesVersion.parse(kubernetes)
    results = check_targets(targets, checks=checks, crds=crds, kubernetes=version)
    for result in results:
        if result.crd is None:
            warn(one_line(result.judgement.findings[0].message))
    if output_format == "json":
        say_json({"results": [result.as_json() for result in results]})
    elif output_format == "junit":
        say(as_junit(results))
    elif report := as_text(results, verbose=verbose):
        say(report)
    ctx.exit(_exit_status(results))


def _exit_status(results: list[Result]) -> int:
    outcomes = {result.judgement.outcome for result in results}
    if Outcome.FAIL in outcomes:
        return NO
    return COULD_NOT_TELL if Outcome.ERROR in outcomes else YES
