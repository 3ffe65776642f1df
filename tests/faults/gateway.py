"""A gateway before the real S3 server, through which a test makes it fail, crawl or lie."""

import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Gateway(ThreadingHTTPServer):
    """`fault` is one of "", "down", "mute" (it does the work and loses the answer), "slow", "wrong" and "short"."""

    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.url = urlsplit(endpoint).netloc, f"http://127.0.0.1:{self.server_port}"
        self.fault, self.struck = "", 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Those who call are killed at any moment."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def relay(self):
        fault, length = self.server.fault, int(self.headers.get("Content-Length", 0))
        sent = self.rfile.read(length)
        self.server.struck += fault in ("down", "mute", "slow")
        if fault == "down" or len(sent) < length:
            self.close_connection = True
            return
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, sent, {k: v for k, v in self.headers.items() if k != "Expect"})
            answer = upstream.getresponse()
            body = answer.read()
        if fault in ("wrong", "short") and self.command == "GET" and answer.status < 300 and body:
            self.server.struck += 1
            body = body[:-1] if fault == "short" else bytes(byte ^ 1 for byte in body)
            self.close_connection = fault == "short"
        if fault == "mute":
            self.close_connection = True
            return
        time.sleep(1.5 * (fault == "slow"))
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
