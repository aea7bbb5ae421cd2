"""A WSGI application on a loopback port, and the command line pointed at it."""

import threading
from contextlib import contextmanager

from click.testing import CliRunner
from werkzeug.serving import WSGIRequestHandler, make_server

from crdtrack.cli.main import main
from tests.support.world import Command


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def serving(app, **options):
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet, **options)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"{'https' if server.ssl_context else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


def run_remotely(url, token, *arguments, **environment):
    """With no config anywhere."""
    environment |= {"CRDTRACK_URL": url, "CRDTRACK_TOKEN": token}
    result = CliRunner().invoke(main, list(map(str, arguments)), env=environment)
    assert "Traceback" not in result.stderr, result.stderr
    assert not token or token.strip() not in result.output
    return Command(result.exit_code, result.stdout, result.stderr)
