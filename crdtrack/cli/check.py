"""`crdtrack check`."""

from typing import Any

import click

from crdtrack.checks import bundle
from crdtrack.checks.catalog import CHECKS, COMPARISONS
from crdtrack.cli.check_report import REVIEW_FORMATS, as_text, finding_options, summary
from crdtrack.cli.options import Notes, format_option_with, json_even_on_error, target_options
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say, say_json, show_progress, warn
from crdtrack.model.errors import CrdtrackError
from crdtrack.model.results import Outcome
from crdtrack.model.text import one_line
from crdtrack.offline.check import UnreadableTarget, check_targets
from crdtrack.offline.loaded import Problem
from crdtrack.offline.request import Request
from crdtrack.offline.results import Result

_SUMMARIES = {
    **{name: known.summary for name, known in CHECKS.items()},
    **{name: f"Runs with --{reference}." for name, reference in COMPARISONS.items()},
    "fidelity": "Runs with --declared, and on a cluster or its dump.",
    bundle.CHECK.name: bundle.CHECK.summary,
    "objects": "Runs with --objects, and on a bundle's alm-examples.",
    "expect:NAME": "Runs with --expect.",
}
_EPILOG = (
    "\b\nChecks:\n"
    + "".join(f"  {name:<14} {summary}\n" for name, summary in _SUMMARIES.items())
    + "\n`crdtrack rules` lists what each check looks for.\n"
    + "\n\b\nBefore a merge:\n"
    "  crdtrack check config/crd --against git:.@origin/main:config/crd"
)


def _no_results(error: CrdtrackError) -> dict[str, Any]:
    return {"results": [error.result.as_json()] if isinstance(error, UnreadableTarget) else []}


@click.command(epilog=_EPILOG)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@click.option(
    "--check",
    "checks",
    metavar="NAME",
    multiple=True,
    help="Run only this check. `expect` is every expectation.",
)
@click.option("--crd", "crds", metavar="GLOB", multiple=True, help="Check only these CRDs.")
@click.option("--against", metavar="TARGET", help="The base: report what breaks its users.")
@click.option("--declared", metavar="TARGET", help="The originals: report what installing lost.")
@click.option(
    "--objects",
    metavar="SOURCE",
    multiple=True,
    help="Name the objects in this cluster or these files that would not survive.",
)
@click.option(
    "--expect", metavar="PATH", multiple=True, help="Also run expectations or test suites."
)
@click.option(
    "--dry-run-on", metavar="cluster:CONTEXT", help="Have this API server judge admission."
)
@click.option("--only-new", is_flag=True, help="Fail only on findings that --against lacks.")
@finding_options
@click.option("--write-waivers", metavar="FILE", help="Add waivers of today's findings to this.")
@click.option("--reason", metavar="TEXT", help="Why, for --write-waivers.")
@json_even_on_error(_no_results)
@target_options
@format_option_with("junit", *REVIEW_FORMATS)
@click.option("-v", "--verbose", is_flag=True, help="Also list passes, warnings and field paths.")
@click.pass_context
def check(ctx: click.Context, /, notes: Notes, output: str, verbose: bool, **options: Any) -> None:
    """Check the CRDs in files, folders, git revisions, images, bundles or clusters.

    A TARGET is a file, a folder, an archive, a Helm chart, an https:// URL, - for standard
    input, git:REPO@REF[:PATH], HOST/REPO:TAG, HOST/REPO@DIGEST, oci:FOLDER:TAG or
    cluster:[CONTEXT]. --check, --crd, --exclude, --objects, --expect, --waivers, --error and
    --warn can be repeated.

    Exit status: 1 if a check fails, else 2 if something could not be judged, else 0.
    """
    request = Request(**options)
    try:
        with show_progress():
            results = check_targets(request, notes.say)
    except CrdtrackError as error:
        if output not in ("text", "json"):  # CI would take an empty report for a broken one.
            problem = Problem(request.targets[0], one_line(str(error)))
            _say_for_ci([Result.of_problem(problem, None)], output, notes)
        raise
    for result in results:
        if result.crd is None:
            warn(result.judgement.findings[0].message)
    if output == "json":
        say_json({"results": [result.as_json() for result in results], "notes": notes.said})
    elif output != "text":
        _say_for_ci(results, output, notes)
    elif report := as_text(results, verbose=verbose):
        say(report)
    ctx.exit(_exit_status(results))


def _say_for_ci(results: list[Result], output: str, notes: Notes) -> None:
    from crdtrack.cli.review import Review, as_junit

    if output == "junit":
        say(as_junit(results, notes.said))
        return
    judged = [result for result in results if result.crd is not None]
    problems = [result.judgement.findings[0].message for result in results if result.crd is None]
    headline = summary(results, verbose=True) if judged else ""
    say(Review(judged, headline, problems, notes.said).render(output))


def _exit_status(results: list[Result]) -> int:
    outcomes = {result.outcome for result in results}
    if Outcome.FAIL in outcomes:
        return NO
    return COULD_NOT_TELL if Outcome.ERROR in outcomes else YES
