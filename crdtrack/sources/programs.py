"""Running the programs that sources rely on, such as git and helm."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import IO

from crdtrack.model.errors import Unreachable
from crdtrack.sources.common import reason


def run_program(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    seconds: float,
    *,
    request: bytes = b"",
    output: IO[bytes] | int = subprocess.PIPE,
) -> "subprocess.CompletedProcess[bytes]":
    """Whatever its exit status. A program that is missing or slow says nothing of what it reads."""
    try:
        return subprocess.run(
            command,
            input=request,
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise Unreachable(f"{name} did not finish in {seconds} s") from error
    except OSError as error:
        raise Unreachable(f"the {name} command cannot be run ({reason(error)})") from error
