"""The forms that Kubernetes demands of names."""

import re

_PART = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_PART}(?:\.{_PART})*")
_WORD = re.compile("[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def is_subdomain(text: str) -> bool:
    return len(text) <= 253 and bool(_SUBDOMAIN.fullmatch(text))


def is_host_label(text: str) -> bool:
    """An RFC 1123 label."""
    return len(text) <= 63 and "." not in text and is_subdomain(text)


def is_label(text: str) -> bool:
    """An RFC 1035 label: unlike a host's, it starts with a letter."""
    return is_host_label(text) and text[0].isalpha()


def is_label_value(text: str) -> bool:
    """Of an entry in `metadata.labels`."""
    return not text or bool(_WORD.fullmatch(text))


def is_qualified_name(text: str) -> bool:
    """The key of a label or an annotation, or a finalizer."""
    prefix, slash, name = text.rpartition("/")
    return bool(_WORD.fullmatch(name)) and (not slash or is_subdomain(prefix))
