"""The start of the `crdtrack` process."""

import atexit
import gc


def run() -> None:
    # A parsed CRD is many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from crdtrack.cli.main import main

    main(prog_name="crdtrack")


if __name__ == "__main__":
    run()
