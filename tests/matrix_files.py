"""Small matrix files, and a package index on loopback."""

import contextlib
import functools
import http.server
import threading

from apitest.workflows.matrix.request import Request

HEAD = """\
version: 1
reference: {torch: 2.13.0, numpy: 2.2.6}
builds:
  old: {paddle: 3.2.2}
  new: {paddle: 3.3.1}
compare:
  - {base: old, head: new}
cells:
"""


def request(folder, cells, head=HEAD, **chosen):
    (folder / "matrix.yaml").write_text(head + cells)
    return Request(folder / "matrix.yaml", **chosen)


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(folder):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
