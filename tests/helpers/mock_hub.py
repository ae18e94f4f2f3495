"""A small Hub on loopback, which speaks to the real huggingface_hub client."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants, hf_api

from tests.helpers import mock_xet
from thinkin.core.hub import calls

COMMIT = "c0ffee" + "0" * 34
REPO = "lab/tiny"
TOKEN = "hf_" + "Test" * 8

_ROUTE = re.compile(
    r"(/api/models|/spaces)?/(?P<repo>[^/]+/[^/]+)"
    r"(/(?P<action>revision|tree|resolve|auth-check)(/(?P<revision>[^/]+)(/(?P<file>.+))?)?)?"
)


class MockHub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repo, self.files = REPO, files
        self.gated = False
        self.status = None
        """Answers every request with this, and echoes the request's token."""
        self.drop_once = set()
        """Files whose first transfer breaks off half way."""
        self.faults = {}
        """For a part of a path, its next answers: a status, "silence" or "drop"."""
        self.xet = False
        """Whether weights go through Xet."""
        self.flowing, self.closing = threading.Event(), threading.Event()
        """While the first is clear, a transfer of weights stalls."""
        self.flowing.set()
        self.sent = []


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def serving(files, cache, monkeypatch):
    with MockHub(files) as mock:
        # The library reads HF_ENDPOINT and HF_HOME once, as it is imported.
        template = mock.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(hf_api.api, "endpoint", mock.url)
        monkeypatch.setattr(constants, "ENDPOINT", mock.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        monkeypatch.setattr(calls, "_PAUSES", (0, 0))
        monkeypatch.setenv("HF_XET_CACHE", f"{cache}-xet")
        monkeypatch.setenv("HF_XET_TELEMETRY_ENABLED", "0")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("HF_TOKEN", "hf_" + "Other" * 7)
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.flowing.set(), mock.closing.set()
        mock.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[:cut])

    def refusal(self, route):
        hub, credentials = self.server, self.headers.get("Authorization", "")
        if hub.status:
            return hub.status, {"X-Error-Message": f"Not for {credentials}"}
        if route["repo"] != hub.repo:
            return 401, {"X-Error-Code": "RepoNotFound"}
        if route["revision"] not in (None, "main", "step100", COMMIT):
            return 404, {"X-Error-Code": "RevisionNotFound"}
        if hub.gated and route["action"] in ("resolve", "auth-check") and TOKEN not in credentials:
            return 403, {"X-Error-Code": "GatedRepo"}
        return None

    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        for part, answers in hub.faults.items():
            if part in path and answers:
                fault = answers.pop()
                if isinstance(fault, int):
                    return self.reply(fault)
                return hub.closing.wait(60 if fault == "silence" else 0)
        if mock_xet.answer(self, path):
            return None
        if (route := _ROUTE.fullmatch(path)) is None:
            return self.reply(404)
        if refusal := self.refusal(route):
            return self.reply(refusal[0], headers=refusal[1])
        if route["action"] == "resolve":
            return self.send_file(route["file"])
        answer = {"id": REPO, "sha": COMMIT, "gated": hub.gated and "manual"}
        if route["action"] == "tree":
            answer = [
                {"type": "file", "path": name, "size": len(content), "oid": "0"}
                for name, content in hub.files.items()
            ]
        return self.reply(200, json.dumps(answer).encode())

    do_HEAD = do_GET

    def send_file(self, name):
        if name not in self.server.files:
            return self.reply(
                404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}
            )
        hub, content, cut = self.server, self.server.files[name], None
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest()}
        is_weights = name.endswith(".safetensors")
        if hub.xet and is_weights:
            headers |= mock_xet.file_headers(hub, content)
        if self.command == "GET":
            hub.sent.append(name)
            if is_weights:
                hub.flowing.wait(60)
            if name in hub.drop_once:
                hub.drop_once.remove(name)
                cut = len(content) // 2
        return self.reply(200, content, headers, cut)
