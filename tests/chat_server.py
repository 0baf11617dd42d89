"""A stand-in for an OpenAI-compatible server, whose replies a test chooses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from modeling import bundle as files
from tests.support import prepare
from workflows.products.spec import KOBE
from workflows.stages.bundling import make_bundle
from workflows.stages.inputs import Resources
from workflows.storage import Location


class ChatServer:
    """`reply` gets a request's body. It returns a text, an HTTP status to fail with, or None to hang."""

    def __init__(self):
        self.reply = lambda body: "Hello."
        self.bodies, self.keys = [], []
        self._stopping = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def says(self, *texts):
        """Replies with these texts in turn, and then with the last."""
        self.bodies.clear()
        self.reply = lambda body: texts[min(len(self.bodies), len(texts)) - 1]

    def _handler(self):
        chat = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self._send(200, {"data": [{"id": "stand-in"}]})

            def do_POST(self):
                chat.keys.append(self.headers["Authorization"])
                chat.bodies.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                reply = chat.reply(body)
                if reply is None:
                    chat._stopping.wait(30)
                elif isinstance(reply, int):
                    self._send(reply, {"error": {"message": f"refused {chat.keys[-1]}"}})
                else:
                    self._send(200, {"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]})

            def _send(self, status, answer):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        return Handler


def instruct_bundle(folder, data, backbone, settings=None, knowledge=None):
    """Makes a bundle of the preset instruct in this process, and returns its folder."""
    settings = {"model.backbone": str(backbone), "model.judge": None} | (settings or {})
    config, prepared, inputs = prepare(folder, "kobe", data, settings, knowledge, preset="instruct")
    resources = Resources(Location.parse(folder))
    bundle = make_bundle(KOBE, folder / "bundle", None, "instruct", config, prepared, inputs, resources)
    assert not bundle.has(files.WEIGHTS)
    return bundle.folder
