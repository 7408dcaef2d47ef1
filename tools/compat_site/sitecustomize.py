"""Keeps the libraries' tests, and every Python process that they start, off the network."""

import sys
from typing import Any

_LOCAL = (None, "", "localhost", "127.0.0.1", "0.0.0.0", "::", "::1")

#: The hosts that this process was kept from.
refused: list[str] = []


def _refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _LOCAL:
        refused.append(host)
        raise OSError(f"this test needs the network, to reach {host}")


sys.addaudithook(_refuse_network)
