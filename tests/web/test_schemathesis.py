"""Generated requests against the whole API, on an installation with data.

For a longer run than CI's, set SCHEMATHESIS_PHASES=coverage,fuzzing and SCHEMATHESIS_EXAMPLES=100.
"""

import os
import subprocess
import sys

import pytest

from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app
from tests.support.serving import serving
from tests.web.pages.scene import ADVISORY, crd, set_scene

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
SEED = os.environ.get("SCHEMATHESIS_SEED", "7")
PHASES = os.environ.get("SCHEMATHESIS_PHASES", "fuzzing")
EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "6")


@pytest.mark.server
def test_no_request_gets_a_5xx_or_a_reply_that_the_document_does_not_describe(world):
    bugs = set_scene(world)
    token = create_token(world.service, SERVICE, Actor("generator", Role.ADMIN, True))
    # Without names that exist, nearly every request would end at a 404.
    known = {
        "advisory": [ADVISORY],
        "bug": list(vars(bugs).values()),
        "check": ["explain", "structural"],
        "crd": [crd("widget"), crd("gizmo")],
        "destination": [world.service.config.webhooks[0].destination],
        "failure": [each.id for each in world.failures()],
        "operator": ["widget"],
        "product": ["openshift"],
        "release": ["4.3", "4.2"],
        "stream": [each.name for each in world.service.config.streams],
    }
    lines = [f"dictionaries.{name}.values = {values}" for name, values in known.items()]
    lines += [
        f'parameters."{place}{name}" = {{ dictionary = "{name}", probability = 0.8 }}'
        for name in known
        for place in ("", "body.")
    ]
    (world.folder / "schemathesis.toml").write_text("\n".join(lines))

    with serving(create_app(world.service)) as url:
        done = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{url}/api/v1/openapi.json"),
                *("--header", f"Authorization: Bearer {token}", "--checks", ",".join(CHECKS)),
                *("--phases", PHASES, "--max-examples", EXAMPLES),
                *("--seed", SEED, "--generation-database", "none", "--no-shrink", "--no-color"),
                *("--request-timeout", "300"),
            ],
            cwd=world.folder,
        )

    assert done.returncode == 0
