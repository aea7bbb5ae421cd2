"""Sample CRD documents. The defaults pass every check, with no warning."""

import yaml

NAME = "widgets.example.com"


def field(type_="string", **keywords):
    """A described schema. Write `x_kubernetes_list_type` for `x-kubernetes-list-type`."""
    schema = {"description": "Some field.", "type": type_}
    schema |= {key.rstrip("_").replace("_", "-"): value for key, value in keywords.items()}
    return {key: value for key, value in schema.items() if value is not None}


def root(spec=None, **keywords):
    """A resource's schema. `spec` maps names to fields; a keyword given as None is left out."""
    fields = {"replicas": field("integer")} if spec is None else spec
    defaults = {
        "description": "A widget.",
        "properties": {"spec": field("object", properties=fields)},
    }
    return field(keywords.pop("type", "object"), **(defaults | keywords))


def version(name, schema=None, *, served=True, storage=False):
    entry = {"name": name, "served": served, "storage": storage}
    return entry if schema is None else entry | {"schema": {"openAPIV3Schema": schema}}


def v1(schema=None, *, name=NAME, annotations=None, **spec):
    """A v1 CRD. Other keywords replace the keys of its `spec`, or remove them if None."""
    versions = [version("v1", root() if schema is None else schema, storage=True)]
    return _document("v1", name, annotations, {"versions": versions} | spec)


def v1beta1(schema=None, *, name=NAME, annotations=None, **spec):
    """A v1beta1 CRD. It needs `preserveUnknownFields=False` to pass `explain` on 1.16."""
    validation = {"openAPIV3Schema": root() if schema is None else schema}
    return _document(
        "v1beta1", name, annotations, {"version": "v1", "validation": validation} | spec
    )


def as_yaml(*documents):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def _document(api, name, annotations, spec):
    plural, _, group = name.partition(".")
    names = {"plural": plural, "kind": plural.removesuffix("s").capitalize()}
    spec = {"group": group, "names": names, "scope": "Namespaced"} | spec
    return {
        "apiVersion": f"apiextensions.k8s.io/{api}",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name} | ({"annotations": annotations} if annotations else {}),
        "spec": {key: value for key, value in spec.items() if value is not None},
    }
