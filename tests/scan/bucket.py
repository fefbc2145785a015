"""Serves a folder as the S3 bucket `in` on the loopback, and prints the port."""

import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

FOLDER = Path(sys.argv[1])
FILES = {str(path.relative_to(FOLDER)): path.read_bytes() for path in FOLDER.rglob("*.tif")}


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        key, status, headers = url.path.removeprefix("/in").strip("/"), 200, {}
        if not key:
            body = self.listing(parse_qs(url.query).get("prefix", [""])[0])
        elif key not in FILES:
            status, body = 404, b""
        elif span := re.findall(r"\d+", self.headers.get("Range", "")):
            status, body = 206, FILES[key][int(span[0]) : int(span[1]) + 1]
            last = int(span[0]) + len(body) - 1
            headers = {"Content-Range": f"bytes {span[0]}-{last}/{len(FILES[key])}"}
        else:
            body = FILES[key]
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(body)}</Size></Contents>"
            for key, body in sorted(FILES.items())
            if key.startswith(prefix)
        )
        return f"<ListBucketResult><Prefix>{prefix}</Prefix>{entries}</ListBucketResult>".encode()

    def log_message(self, *_):
        pass


with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
