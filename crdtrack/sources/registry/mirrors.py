"""Where a repository is really pulled from."""

from collections.abc import Iterable

from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.sources.errors import quoted
from crdtrack.sources.images.names import RepositoryName, is_prefix, usual_prefix


def parse_mirror(text: str) -> tuple[str, str]:
    """The prefix and its replacement in `FROM=TO`."""
    prefix, _, replacement = map(_tidy, text.partition("="))
    if not (is_prefix(prefix) and is_prefix(replacement)):
        # The text is not repeated: a wrong one is the likeliest to hold a password.
        raise BadInput(
            "a mirror is FROM=TO, each a HOST or HOST/PATH with no scheme or tag, "
            "such as quay.io/openshift-release-dev=mirror.example.com:5000/ocp"
        )
    return prefix, replacement


def mirror_of(name: RepositoryName, mirrors: Iterable[tuple[str, str]]) -> RepositoryName | None:
    """By the longest prefix that ends where a part of the name does; of equals, the first."""
    replacements = {
        usual_prefix(_tidy(prefix).lower()): _tidy(to) for prefix, to in reversed(tuple(mirrors))
    }
    if not all(map(is_prefix, replacements)):
        # It could never match, and the origin would be asked without a word.
        raise Unreachable("what a mirror replaces must be HOST or HOST/PATH, with no scheme or tag")
    whole = name.prefixes()[0]
    for prefix in name.prefixes():
        if (replacement := replacements.get(prefix.lower())) is not None:
            rest = "" if prefix == whole else str(name.in_full()).removeprefix(prefix)
            try:
                return RepositoryName.parse(replacement + rest)
            except BadInput:
                # The settings can be mended, so this condemns no image.
                cause = (
                    f"the mirror for {quoted(prefix)} does not give a name of the form HOST/REPO"
                )
                raise Unreachable(cause) from None
    return None


def _tidy(prefix: str) -> str:
    return prefix.strip().removeprefix("docker://").rstrip("/")
