"""`crdtrack explain`."""

from dataclasses import asdict
from typing import Any

import click

from crdtrack.cli.options import format_option
from crdtrack.cli.output import NO, YES, say, say_json, warn
from crdtrack.cli.progress import show_progress
from crdtrack.cli.target_options import target_options
from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import one_line
from crdtrack.model.variants import DEFAULT_FEATURE_SET, DEFAULT_PROFILE
from crdtrack.offline.explain.choice import Request
from crdtrack.offline.explain.explanation import Explanation, explain_resource
from crdtrack.offline.explain.layouts import as_text
from crdtrack.offline.loading import load_target
from crdtrack.sources.access import RegistryAccess


@click.command()
@click.argument("resource", metavar="RESOURCE[.PATH]")
@click.option("--in", "target", required=True, metavar="TARGET", help="Where the CRD is.")
@click.option(
    "--kubernetes",
    metavar="X.Y",
    help="Answer as this version.  [default: the target's, else the newest that serves the CRD]",
)
@click.option("--api-version", default="", metavar="GROUP/VERSION", help="Not the preferred one.")
@click.option("--recursive", is_flag=True, help="List the fields of fields, without descriptions.")
@click.option("--feature-set", default="", metavar="NAME", help=f"[default: {DEFAULT_FEATURE_SET}]")
@click.option("--profile", default="", metavar="NAME", help=f"[default: {DEFAULT_PROFILE}]")
@target_options
@format_option
@click.pass_context
def explain(
    ctx: click.Context,
    /,
    target: str,
    kubernetes: str | None,
    access: RegistryAccess,
    exclude: tuple[str, ...],
    output: str,
    **asked: Any,
) -> None:
    """Print what `oc explain` would, or why it would be empty.

    RESOURCE is a plural, singular, kind or short name, with its group if need be. TARGET is
    anything that `crdtrack check` reads.

    \b
      crdtrack explain widgets.spec.size --in config/crd
      crdtrack explain dnses.operator.openshift.io --in oci:payloads:4.3.0

    Exit status: 0 there is a description, 1 there is none, 2 could not tell.
    """
    request = Request(**asked)
    version = KubernetesVersion.parse(kubernetes) if kubernetes else None
    with show_progress():
        loaded = load_target(target, version, access, exclude)
    for note in (*loaded.notes, *map(str, loaded.problems)):
        warn(one_line(note))
    if not loaded.crds:
        raise BadInput(f"{target}: no CRD was found")
    explanation = explain_resource(request, loaded.crds)
    for note in explanation.notes:
        warn(one_line(note))
    if output == "json":
        say_json(_as_json(explanation))
    else:
        _say_text(explanation, request)
    ctx.exit(NO if explanation.causes else YES)


def _say_text(explanation: Explanation, request: Request) -> None:
    if text := as_text(explanation, recursive=request.recursive):
        say(text)
    for cause in explanation.causes:
        warn(one_line(f"{cause.message} [{cause.rule}]"))


def _as_json(explanation: Explanation) -> dict[str, Any]:
    source, page = explanation.source, explanation.page
    descriptions = filter(None, page.descriptions if page else ())
    return {
        "file": source.file,
        "crd": source.crd.name,
        "variant": asdict(source.crd.variant),
        "kubernetes": str(source.kubernetes),
        "group": explanation.group,
        "version": explanation.version,
        "kind": explanation.kind,
        "path": explanation.path,
        "type": page.type if page and page.name else None,
        "description": "\n\n".join(dict.fromkeys(descriptions)),
        "enum": page.enum if page else [],
        "fields": [asdict(field) for field in page.fields] if page else [],
        "findings": [
            {key: getattr(cause, key) for key in ("rule", "severity", "message", "path", "field")}
            for cause in explanation.causes
        ],
    }
