"""`crdtrack explain`."""

from dataclasses import asdict
from typing import Any

import click

from crdtrack.cli.options import Notes, format_option, json_even_on_error, target_options
from crdtrack.cli.output import NO, YES, say, say_json, show_progress, warn
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import DEFAULT_FEATURE_SET, DEFAULT_PROFILE
from crdtrack.model.text import one_line
from crdtrack.offline.explain.explanation import Explanation, Question, explain_resource
from crdtrack.offline.explain.layouts import as_text
from crdtrack.offline.loaded import name_of
from crdtrack.offline.loading import Loader
from crdtrack.sources.access import RegistryAccess


@click.command()
@click.argument("resource", metavar="RESOURCE[.PATH]")
@click.option("--in", "target", required=True, metavar="TARGET", help="Where the CRD is.")
@click.option("--api-version", default="", metavar="GROUP/VERSION", help="Not the preferred one.")
@click.option("--recursive", is_flag=True, help="List the fields of fields, without descriptions.")
@click.option("--feature-set", default="", metavar="NAME", help=f"[default: {DEFAULT_FEATURE_SET}]")
@click.option("--profile", default="", metavar="NAME", help=f"[default: {DEFAULT_PROFILE}]")
@json_even_on_error(lambda _: {"fields": [], "findings": []})
@target_options
@format_option
@click.pass_context
def explain(
    ctx: click.Context,
    /,
    target: str,
    notes: Notes,
    kubernetes: KubernetesVersion | None,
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
    question = Question(**asked)
    with show_progress():
        loaded = Loader(kubernetes, access, exclude).load(target)
    for note in (*loaded.notes, *map(str, loaded.problems)):
        notes.say(note)
    if not loaded.crds and loaded.problems:
        raise BadInput(f"no CRD could be read from {name_of([target])}")
    if not loaded.crds:
        raise NotFound(f"there is no CustomResourceDefinition to explain in {name_of([target])}")
    explanation = explain_resource(question, loaded.crds)
    for note in explanation.notes:
        notes.say(note)
    if output == "json":
        say_json({**_as_json(explanation), "notes": notes.said})
    else:
        _say_text(explanation, question)
    ctx.exit(NO if explanation.causes else YES)


def _say_text(explanation: Explanation, question: Question) -> None:
    if text := as_text(explanation, recursive=question.recursive):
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
