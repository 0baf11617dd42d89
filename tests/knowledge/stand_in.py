"""A loopback server that answers like Elasticsearch 8, as far as copydesk asks, and misbehaves on request."""

import json
import ssl
import threading
from contextlib import contextmanager
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn:
    def __init__(self):
        self.url = None
        self.indexes, self.aliases, self.requests = {}, {}, []
        self.authorization = None  # This is the Authorization header that the server demands.
        self.statuses = []  # These are the statuses of the next replies.
        self.item_statuses = {}  # This maps an id to the statuses of its next bulk writes.
        self.shard_failures = 0
        self.is_serverless = False
        self.only_name = None  # The key opens this name alone.

    def answer(self, method, path, headers, body):
        self.requests.append((method, path, headers, body))
        if self.authorization and headers["authorization"] != self.authorization:
            return 401, {"error": "security_exception"}
        if "compatible-with=9" in headers.get("accept", ""):
            return 400, {"error": "media_type_header_exception"}
        if self.statuses:
            return self.statuses.pop(0), {"error": "busy"}
        name, _, action = path.strip("/").partition("/")
        if not name:
            return 200, {"version": {"number": "8.19.0"}}
        if self.only_name not in (None, name):
            return 403, {"error": "security_exception"}
        if self.is_serverless and (action in ("_flush", "_settings") or b'"settings"' in body):
            return 410 if action == "_flush" else 400, {"error": "not available when running in serverless mode"}
        if name == "_aliases":
            *_, last = json.loads(body)["actions"]
            self.aliases[last["add"]["alias"]] = last["add"]["index"]
            return 200, {}
        if action == "_alias":
            return 200, {index: {} for index in self.indexes if fnmatch(index, name)}
        if (method, action) == ("PUT", ""):
            self.indexes[name] = {"mappings": {}, "documents": {}}
        name = self.aliases.get(name, name)
        if name not in self.indexes:
            return 404, {"error": "index_not_found_exception"}
        return 200, self._on_index(name, method, action, body)

    def _on_index(self, name, method, action, body):
        mappings, documents = self.indexes[name].values()
        if method == "DELETE":
            del self.indexes[name]
        elif action == "_mapping":
            mappings.update(json.loads(body or "{}"))
            return {name: {"mappings": mappings}}
        elif action == "_bulk":
            lines = list(map(json.loads, body.splitlines()))
            return {"items": [self._write(documents, *pair) for pair in zip(lines[::2], lines[1::2], strict=True)]}
        elif action == "_mget":
            ids = json.loads(body)["ids"]
            if self.shard_failures:
                self.shard_failures -= 1
                return {"docs": [{"_id": each, "error": {"type": "no_shard_available"}} for each in ids]}
            return {
                "docs": [{"_id": each} | ({"_source": documents[each]} if each in documents else {}) for each in ids]
            }
        return {"count": len(documents)}

    def _write(self, documents, action, source):
        name = action["index"]["_id"]
        if statuses := self.item_statuses.get(name):
            return {"index": {"_id": name, "status": statuses.pop(0), "error": {"type": "rejected"}}}
        documents[name] = source
        return {"index": {"_id": name, "status": 201}}


@contextmanager
def stand_in(certificate=None):
    state = StandIn()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, reply = state.answer(self.command, self.path.partition("?")[0], self.headers, body)
            self.send_response(status)
            self.send_header("content-type", "application/json")
            if status != 401:
                self.send_header("x-elastic-product", "Elasticsearch")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_PUT = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        state.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
