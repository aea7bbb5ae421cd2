"""Deleting tags from a world's layout."""

import json

from tests.support.registry import TAG


def untag(world, *tags):
    index = world.layout / "index.json"
    kept = [
        m for m in json.loads(index.read_text())["manifests"] if m["annotations"][TAG] not in tags
    ]
    index.write_text(json.dumps({"schemaVersion": 2, "manifests": kept}))
