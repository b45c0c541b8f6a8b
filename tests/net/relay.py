"""The relay beside a daemon, and the servers that it talks to, on the test network's outside."""

import contextlib
import http.server
import ipaddress
import json
import struct
import threading

from net.network import GATEWAY, RESOLVER
from tools.program import PATIENCE_S, SCANWARD, wait_for


class Relay:
    def __init__(self, daemon):
        self.daemon, self.process = daemon, None

    def start(self):
        self.process = self.daemon.net.host.spawn(SCANWARD, "relay")
        self.daemon.syslog.expect(f"scanward-relay[{self.process.pid}]: following the daemon")
        return self

    def stop(self):
        process, self.process = self.process, None
        process.terminate()
        assert process.wait(PATIENCE_S) == 0

    def restart(self):
        self.stop()
        return self.start()

    def close(self):
        """Fails the test if the relay has died."""
        if self.process:
            self.stop()

    def troubles(self, text):
        return [trouble for trouble in self.daemon.status()["troubles"] if text in trouble]

    def expect_trouble(self, text, seconds=PATIENCE_S):
        return wait_for(lambda: self.troubles(text), f"{text!r} in status", seconds)[0]

    def expect_no_trouble(self):
        wait_for(lambda: not self.troubles(""), "status to be clear")


class WebServer(http.server.ThreadingHTTPServer):
    """Keeps what is posted, and answers a GET with `page`, as raw bytes if it starts with HTTP.

    `asked` has the headers of each GET.
    """

    def __init__(self, node, tls=None):
        """With an SSL context, it is on port 443."""
        node.call(super().__init__, (GATEWAY, 443 if tls else 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://{GATEWAY}:{self.server_address[1]}/"
        self.posted, self.asked, self.page, self.failures = [], [], "", 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_bind(self):
        """Without the lookup of its own name."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.page
        self.server.asked.append(self.headers)
        if not page.startswith("HTTP"):
            page = f"HTTP/1.0 200 OK\r\nContent-Length: {len(page)}\r\n\r\n{page}"
        with contextlib.suppress(ConnectionError):
            self.wfile.write(page.encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.failures:
            self.server.failures -= 1
            self.send_error(503)
            return
        assert self.headers["Content-Type"] == "application/json"
        self.server.posted.append(body)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class NameServer:
    """Gives every name `address` and `address6`. For None it fails, and for "" it has no record.

    It does not answer at all for a name with "silent" in it.
    """

    def __init__(self, node, address, address6=""):
        self.address, self.address6 = address, address6
        self._socket = node.bind_udp(53, RESOLVER)
        self._socket.settimeout(None)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                query, peer = self._socket.recvfrom(512)
                question = query[12:query.index(b"\0", 12) + 5]
                if b"silent" in question:
                    continue
                kind, = struct.unpack("!H", question[-4:-2])
                address = self.address if kind == 1 else self.address6
                answer = b""
                if address:
                    data = ipaddress.ip_address(address).packed
                    answer = struct.pack("!HHHIH", 0xc00c, kind, 1, 0, len(data)) + data
                flags = 0x8182 if address is None else 0x8180
                self._socket.sendto(query[:2] + struct.pack("!5H", flags, 1, bool(answer), 0, 0)
                                    + question + answer, peer)
