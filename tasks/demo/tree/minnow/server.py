"""Serves `POST /generate`, streaming one token a line."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from minnow.decode import generate


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/health" else 404)
        self.end_headers()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        for token in generate(request["prompt"], request["max_tokens"]):
            self.wfile.write(b"%d\n" % token)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    HTTPServer(("127.0.0.1", parser.parse_args().port), Handler).serve_forever()
