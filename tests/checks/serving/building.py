"""CRDs for the tests of `serving` and of upgrades."""

from base64 import b64encode
from ssl import DER_cert_to_PEM_cert

from tests.support.crds import field, root, v1, version

PLACEHOLDER = "Cg=="
NOT_A_CERTIFICATE = b64encode(DER_cert_to_PEM_cert(b"placeholder").encode()).decode()
CERTIFICATE = b64encode(
    b"""# Self-signed. Its key was thrown away.
-----BEGIN CERTIFICATE-----
MIIBeDCCAR+gAwIBAgIUHGeFASzIopaiMG0RiqeUYb7G04owCgYIKoZIzj0EAwIw
EjEQMA4GA1UEAwwHZXhhbXBsZTAeFw0yNjEyMzAwMzA3MjRaFw0yNjEyMzEwMzA3
MjRaMBIxEDAOBgNVBAMMB2V4YW1wbGUwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNC
AAT0bd/CE8ENnlmi4vE2GUi7/6I0ffU9yhlqixpJJ3FGlg6adtj5rWJH1fyxvmts
jZGeP9CZ7MzqsgMiNUlSwBH/o1MwUTAdBgNVHQ4EFgQUwEKaCMR9zSRsAcCfK7I0
e2XP9ZYwHwYDVR0jBBgwFoAUwEKaCMR9zSRsAcCfK7I0e2XP9ZYwDwYDVR0TAQH/
BAUwAwEB/zAKBggqhkjOPQQDAgNHADBEAiAL5qJ96G6i2I/Rp9wmtg2ckqAGhNlK
ROW47YDoTAw5fAIgIbbRvvxZUJY1sweSJUGyjOH98E3wgegYKC3qZzswkQE=
-----END CERTIFICATE-----
"""
).decode()


def named(plural, kind, group="example.com", annotations=None, **names):
    names |= {"plural": plural, "kind": kind}
    return v1(name=f"{plural}.{group}", names=names, annotations=annotations)


def converting(ca_bundle=None, **spec):
    client = {"url": "https://127.0.0.1:1/convert"} | ({"caBundle": ca_bundle} if ca_bundle else {})
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    return v1(conversion={"strategy": "Webhook", "webhook": webhook}, **spec)


def with_version(schema=None, **keys):
    return v1(versions=[version("v1", schema or root(), storage=True) | keys])


def padded(text, **options):
    return v1(root({"a": field(description=text)}), **options)


# Each has a name of `named("widgets", "Widget", shortNames=["wg"])`, in the same pool of names.
CLASHES = {
    "short name": {"plural": "gadgets", "kind": "Gadget", "shortNames": ["wg"]},
    "kind": {"plural": "gadgets", "kind": "Widget", "singular": "gadget", "listKind": "Gadgets"},
    "list kind as a kind": {"plural": "gadgets", "kind": "WidgetList"},
    "singular, by default": {"plural": "gadgets", "kind": "WIDGET"},
    "plural as a short name": {"plural": "gadgets", "kind": "Gadget", "shortNames": ["widgets"]},
}
NO_CLASHES = {
    "category": {"plural": "gadgets", "kind": "Gadget", "categories": ["wg", "widgets"]},
    "kind in another case": {"plural": "gadgets", "kind": "WIDGET", "singular": "gadget"},
}
