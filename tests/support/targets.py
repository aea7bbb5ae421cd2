"""Targets for the offline commands, written in the current folder."""

from pathlib import Path

from crdtrack.demo.images import bundle_contents, replace_file, write_release_image

BROKEN = b"kind: CustomResourceDefinition\nspec: [\n"


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def image(files, kubernetes="1.16.2", version="4.3.0"):
    write_release_image(Path("layout"), version, files, kubernetes=kubernetes)
    return f"oci:layout:{version}"


def line_with(words, data):
    """The number of the first line that holds these words."""
    lines = (data if isinstance(data, str) else data.decode()).split("\n")
    return next(number for number, line in enumerate(lines, start=1) if words in line)


def write_bundle_folder(folder, package, version, files, *, owned=None):
    for path, data in bundle_contents(package, version, files, owned).items():
        replace_file(folder / path, data)
    return folder
