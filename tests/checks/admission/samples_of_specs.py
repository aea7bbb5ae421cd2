"""CRDs with one fault, or none, outside their schemas."""

from tests.checks.admission.building import (
    CLIENT,
    REVIEWS,
    Sample,
    owner,
    refused,
    selecting,
    with_column,
    with_metadata,
    with_names,
    with_scale,
    with_service,
    with_version,
    with_webhook,
)
from tests.support.crds import field, root, v1, v1beta1, version

NAMES = {
    "healthy": Sample(v1()),
    "healthy v1beta1": Sample(v1beta1()),
    "another name": refused(with_metadata(name="a.example.com"), "name-mismatch", "metadata.name"),
    "generated name": refused(
        with_metadata(generateName="w-"), "name-mismatch", "metadata.generateName"
    ),
    "namespace is ignored": Sample(with_metadata(namespace="a")),
    "upper-case plural": refused(
        v1(name="Widgets.example.com"), "name-invalid", "metadata.name", "spec.names.plural"
    ),
    "group without a dot": refused(v1(name="widgets.example"), "group-invalid", "spec.group"),
    "protected group": refused(
        v1(name="widgets.a.k8s.io"),
        "group-protected",
        "metadata.annotations[api-approved.kubernetes.io]",
    ),
    "protected group in v1beta1": Sample(v1beta1(name="widgets.a.k8s.io")),
    "lookalike of a protected group": Sample(v1(name="widgets.x-k8s.io")),
    **{
        f"approved by {text}": Sample(
            v1(name="widgets.kubernetes.io", annotations={"api-approved.kubernetes.io": text})
        )
        for text in ("https://example.com/pull/1", "unapproved, a trial")
    },
    "no kind": refused(
        with_names(kind=None),
        "name-missing",
        *(f"spec.names.{key}" for key in ("kind", "listKind", "singular")),
    ),
    "long kind": refused(with_names(kind="W" * 60), "name-invalid", "spec.names.listKind"),
    "same list kind": refused(with_names(listKind="Widget"), "name-invalid", "spec.names.listKind"),
    "short name and category": refused(
        with_names(shortNames=["w", "1w"], categories=["All"]),
        "name-invalid",
        "spec.names.shortNames[1]",
        "spec.names.categories[0]",
    ),
    "no scope": refused(v1(scope=None), "scope-invalid", "spec.scope"),
    "no scope in v1beta1": Sample(v1beta1(scope=None)),
    "label key": refused(with_metadata(labels={"a/b/c": ""}), "label-invalid", "metadata.labels"),
    "label value": refused(with_metadata(labels={"a": "b c"}), "label-invalid", "metadata.labels"),
    "annotation key": refused(
        v1(annotations={"a b": ""}), "annotation-invalid", "metadata.annotations"
    ),
    "upper-case annotation key": Sample(v1(annotations={"Example.com/A": "b c"})),
    "large annotation": refused(
        v1(annotations={"a": "é" * 2**17}), "annotation-invalid", "metadata.annotations"
    ),
    **{
        f"finalizers {names}": refused(
            with_metadata(finalizers=names), "finalizer-invalid", "metadata.finalizers"
        )
        for names in (["a b"], ["orphan", "foregroundDeletion"])
    },
    "owner without a uid": refused(
        with_metadata(ownerReferences=[owner(uid="")]),
        "owner-invalid",
        "metadata.ownerReferences.uid",
    ),
    **{
        name: refused(
            with_metadata(ownerReferences=owners), "owner-invalid", "metadata.ownerReferences"
        )
        for name, owners in {
            "event as owner": [owner(kind="Event")],
            "two controllers": [owner(controller=True), owner(controller=True, uid="2")],
        }.items()
    },
    "time that is none": refused(
        with_metadata(creationTimestamp="2020-02-30T00:00:00Z"),
        "undecodable",
        "metadata.creationTimestamp",
    ),
    "status is ignored": Sample(v1() | {"status": {"storedVersions": ["v0"]}}),
}

VERSIONS = {
    **{
        name: refused(
            v1(versions=versions), "storage-version", "spec.versions", "status.storedVersions"
        )
        for name, versions in {
            "no version": [],
            "no storage version": [version("v1", root())],
            "two storage versions": [version(n, root(), storage=True) for n in ("v1", "v2")],
        }.items()
    },
    "version name": refused(
        with_version(name="V1"), "version-name-invalid", "spec.versions[0].name", "spec.version"
    ),
    "version twice": refused(
        v1(versions=[version("v1", root(), storage=True), version("v1", root())]),
        "version-duplicated",
        "spec.versions",
    ),
    "version not first": refused(
        v1beta1(versions=[version("v2", storage=True)]), "version-mismatch", "spec.version"
    ),
    "shared and own schema": refused(
        v1beta1(versions=[version("v1", root(), storage=True), version("v2")]),
        "shared-and-per-version",
        "spec.validation",
    ),
    "identical own schemas": refused(
        v1beta1(validation=None, versions=[version("v1", root(), storage=True)]),
        "per-version-identical",
        "spec.versions",
    ),
    "deprecated": Sample(with_version(deprecated=True, deprecationWarning="Use v2.")),
    **{
        f"deprecation {keys}"[:60]: refused(
            with_version(**keys),
            "deprecation-warning-invalid",
            "spec.versions[0].deprecationWarning",
        )
        for keys in (
            {"deprecationWarning": "Use v2."},
            *({"deprecated": True, "deprecationWarning": text} for text in ("", "a\n", "é" * 129)),
        )
    },
    "scale": Sample(with_scale(labelSelectorPath=".spec.selector")),
    **{
        f"scale {key}": refused(
            with_scale(**{key: ".size"}), "scale-path-invalid", f"spec.subresources.scale.{key}"
        )
        for key in ("specReplicasPath", "statusReplicasPath", "labelSelectorPath")
    },
    **{
        f"column {keys}": refused(
            with_column(**keys), "printer-column-invalid", f"spec.additionalPrinterColumns[0].{key}"
        )
        for key, keys in (
            ("name", {"name": ""}),
            ("type", {"type": "array"}),
            ("format", {"format": "name"}),
            ("JSONPath", {"jsonPath": "spec.a"}),
            ("JSONPath", {"jsonPath": None, "JSONPath": ".spec.a"}),
        )
    },
    "selectable": Sample(selecting(".spec.replicas")),
    **{
        f"selecting {path}": refused(
            selecting(".spec.replicas", path),
            "selectable-field-invalid",
            "spec.selectableFields[1].jsonPath",
        )
        for path in ("", ".spec", ".spec.other", ".spec['replicas']", ".spec.replicas")
    },
    "selecting metadata": refused(
        selecting(
            ".metadata.name",
            schema=root(
                properties={"metadata": {"type": "object", "properties": {"name": field()}}}
            ),
        ),
        "selectable-field-invalid",
        "spec.selectableFields[0].jsonPath",
    ),
    "selecting nine": refused(
        selecting(
            *(f".spec.{name}" for name in "abcdefghi"),
            schema=root({name: field() for name in "abcdefghi"}),
        ),
        "selectable-field-invalid",
        "spec.selectableFields",
    ),
    "selecting apart from the schema": refused(
        v1(
            versions=[
                version("v1", root(), storage=True)
                | {"selectableFields": [{"jsonPath": ".spec.replicas"}]},
                version("v2", root()),
            ]
        ),
        "selectable-field-invalid",
        "spec.versions[0].selectableFields",
    ),
}

CONVERSION = {
    "webhook service": Sample(with_service(path="/convert/", port=9443)),
    "webhook url": Sample(with_webhook(url="https://[::1]:9443/convert", caBundle="Cg==")),
    "no strategy": refused(v1(conversion={}), "conversion-invalid", "spec.conversion.strategy"),
    "webhook without pruning": refused(
        v1beta1(conversion={"strategy": "Webhook", "webhookClientConfig": {"url": "https://a"}}),
        "conversion-invalid",
        "spec.conversion.strategy",
    ),
    "unused webhook": refused(
        v1(conversion=with_service()["spec"]["conversion"] | {"strategy": "None"}),
        "conversion-invalid",
        CLIENT,
        REVIEWS,
    ),
    "no address": refused(with_webhook(), "webhook-invalid", CLIENT),
    **{
        f"url {url}": refused(with_webhook(url=url), "webhook-invalid", f"{CLIENT}.url")
        for url in (
            "http://a",
            "https://",
            "https://u@a",
            "https://a?b",
            "https://a#b",
            "https://a:b",
        )
    },
    **{
        f"service {keys}": refused(
            with_service(**keys), "webhook-invalid", f"{CLIENT}.service.{key}"
        )
        for key, keys in (
            ("namespace", {"name": ""}),
            ("name", {"namespace": ""}),
            ("port", {"port": 0}),
            ("path", {"path": "convert"}),
            ("path", {"path": "/Convert"}),
        )
    },
    **{
        f"reviews {reviews}": refused(
            with_webhook(reviews, url="https://a"), "review-versions-invalid", REVIEWS + index
        )
        for reviews, index in (([], ""), (["v2"], ""), (["v1", "v1"], "[1]"), (["v1", "V"], "[1]"))
    },
    "placeholder for a certificate": refused(
        with_webhook(url="https://a", caBundle="${CA}"),
        "undecodable",
        "spec.conversion.webhook.clientConfig.caBundle",
    ),
}
