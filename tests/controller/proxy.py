"""This TCP proxy on loopback injects network faults between the operator and the test's API server."""

import contextlib
import json
import socket
import threading
from urllib.parse import urlsplit


class Proxy:
    def __init__(self, url):
        self._upstream = ("127.0.0.1", urlsplit(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._silenced = [], set()
        self._refusing = False
        threading.Thread(target=self._accept, daemon=True).start()

    def kubeconfig(self, direct):
        config = json.loads(direct.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        path = direct.with_name(f"proxied.{direct.name}")
        path.write_text(json.dumps(config))
        return path

    def silence(self):
        """Leave the connections open but forward nothing more, as a NAT does when it forgets them."""
        self._silenced.update(self._sockets)

    @contextlib.contextmanager
    def cut(self):
        self._refusing = True
        self._drop(*self._sockets)
        try:
            yield
        finally:
            self._refusing = False

    def close(self):
        self._drop(self._listener, *self._sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        server = socket.socket()
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        failed = server.connect_ex(self._upstream)
        self._sockets += [client, server]  # This precedes the check, so that a cut cannot miss them.
        if failed or self._refusing:
            self._drop(client, server)
            return
        threading.Thread(target=self._pump, args=(server, client), daemon=True).start()
        self._pump(client, server)

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._silenced:
                    sink.sendall(data)
        if source not in self._silenced:
            self._drop(source, sink)

    def _drop(self, *sockets):
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
