"""A second address for a local server, which can fail as a machine does."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    """While `frozen` it keeps its connections open, and passes nothing on."""

    def __init__(self, target):
        host, _, port = target.rpartition(":")
        self._target, self._peers, self.frozen = (host, int(port)), {}, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._closing, self._thread = threading.Event(), threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self._closing.set()
        self._thread.join()
        for each in (self._listener, *self._peers):
            each.close()

    def _run(self):
        while not self._closing.wait(0.02 if self.frozen else 0):
            sockets = [] if self.frozen else [self._listener, *self._peers]
            for ready in select.select(sockets, [], [], 0.02)[0]:
                with suppress(OSError, KeyError):
                    self._serve(ready)

    def _serve(self, ready):
        if ready is self._listener:
            client, server = ready.accept()[0], socket.create_connection(self._target)
            self._peers |= {client: server, server: client}
            return
        data = b""
        with suppress(OSError):
            data = ready.recv(1 << 16)
        if data:
            self._peers[ready].sendall(data)
        else:
            other = self._peers.pop(ready)
            del self._peers[other]
            ready.close(), other.close()
