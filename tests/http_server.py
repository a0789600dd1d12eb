"""A loopback HTTP server that serves files and simulates failures, for the download tests."""

import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        content = self.server.files.get(self.path)
        match self.server.failures.pop(0) if self.server.failures else None:
            case "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()
            case "stall":
                self.rfile.read(1)  # Returns when the client closes the connection.
            case "truncate":
                self.send_content(content[:2], len(content))
            case "web page":
                self.send_content(b"<html>Log in</html>", content_type="text/html; charset=utf-8")
            case int(status):
                self.send_error(status)
            case _ if content is None:
                self.send_error(404)
            case _:
                self.send_content(content)

    def do_CONNECT(self):
        self.send_error(407)

    def send_content(self, content, length=None, content_type="text/plain"):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", length or len(content))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_files(files):
    """Serve `files`, a dict from URL path to content. Each request first consumes one of `server.failures`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FileRequestHandler) as server:
        server.files, server.failures, server.requested_paths = files, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
