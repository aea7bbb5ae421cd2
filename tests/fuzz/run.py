"""Fuzz one reader with atheris: python -m tests.fuzz.run READER -max_total_time=180"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["crdtrack", "tarfile"]):
    from tests.fuzz.readers import READERS

if __name__ == "__main__":
    program, name, *options = sys.argv
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(READERS[name].seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([program, corpus, "-timeout=20", *options], READERS[name].read)
        atheris.Fuzz()
