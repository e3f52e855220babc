"""viser's web server, with partlab's additions to its page and a check of who connects."""

import gzip
import ipaddress
from collections.abc import Collection
from functools import partial
from http import HTTPStatus
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from partlab.errors import PartlabError

HEAD = Path(__file__).with_name("head.html").read_bytes()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _may_connect(request: Request, host: str, allowed_origins: Collection[str]) -> bool:
    """Any page that the user has open can ask for a websocket, and the browser says which page asks."""
    origin = request.headers.get("Origin")
    if origin is None or origin in allowed_origins:
        return True
    page = urlsplit(origin)
    # Another site can point its own name at this machine, which makes the two headers agree.
    foreign_name = _is_loopback(host) and not _is_loopback(page.hostname or "")
    return page.netloc == request.headers.get("Host") and not foreign_name


def _with_head(response: Response) -> Response:
    page = gzip.decompress(response.body) if response.headers["Content-Encoding"] == "gzip" else response.body
    response.body = page.replace(b"<title>Viser</title>", HEAD, 1)
    del response.headers["Content-Encoding"]
    del response.headers["Content-Length"]
    response.headers["Content-Length"] = str(len(response.body))
    return response


def start(host: str, port: int, allowed_origins: Collection[str]) -> viser.ViserServer:
    def review(connection: ServerConnection, request: Request, response: Response) -> Response:
        if response.status_code == HTTPStatus.SWITCHING_PROTOCOLS and not _may_connect(request, host, allowed_origins):
            print(f"Refused a page at {request.headers['Origin']!r}; if it is yours, pass it as --allow-origin.")
            return connection.respond(HTTPStatus.FORBIDDEN, "Only the viewer's own page may connect.\n")
        return _with_head(response) if response.status_code == HTTPStatus.OK else response

    # viser takes no options for the server that it starts, so they are added where it calls the library.
    serve = partial(websockets.asyncio.server.serve, process_response=review)
    with patch.object(websockets.asyncio.server, "serve", wraps=serve) as patched:
        server = viser.ViserServer(host, port, label="partlab", verbose=False)
    if not patched.called:
        server.stop()
        raise PartlabError(f"viser {viser.__version__} would let other sites connect; install viser 1.1")
    return server
