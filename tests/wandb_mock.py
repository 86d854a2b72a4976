"""Just enough of W&B's server, on loopback, and a reader for offline runs."""

import gzip
import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def read_offline(run_dir, *words):
    command = [sys.executable, "-m", "wandb", "leet", *words, str(run_dir)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


class Server(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, silent, stalled):
        super().__init__(("127.0.0.1", 0), Handler)
        self.silent, self.stalled, self.closing = silent, stalled, threading.Event()
        self.runs, self.history, self.exit_codes, self.views = {}, [], [], []
        self.environment = {
            "WANDB_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_MODE": None,
        }

    def handle_error(self, request, address):
        """A client that has given up is no error."""

    def answer(self, query, variables):
        project = {"name": "nonlinlab", "entity": {"name": "team"}}
        match re.search(r"(?:query|mutation)\s+(\w+)", query)[1]:
            case "UpsertBucket":
                self.runs.setdefault(variables.get("name") or variables["id"], {}).update(
                    {key: value for key, value in variables.items() if value is not None}
                )
                name = variables.get("name") or variables["id"]
                return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
            case "RunResumeStatus" if self.history:
                last = json.dumps(self.history[-1])
                bucket = {"id": variables["name"], "name": variables["name"], "summaryMetrics": last, "config": "{}"}
                bucket |= {"historyLineCount": len(self.history), "historyTail": json.dumps([last]), "eventsTail": "[]"}
                bucket |= {"logLineCount": 0, "eventsLineCount": 0}
                return {"model": project | {"bucket": bucket | {"wandbConfig": '{"t": 1}'}}}
            case "CreateRunFiles":
                files = [
                    {"name": name, "uploadUrl": f"{self.environment['WANDB_BASE_URL']}/put"}
                    for name in variables["files"]
                ]
                return {"createRunFiles": {"runID": "run", "uploadHeaders": [], "files": files}}
            case "UpsertView2":
                self.views.append(variables)
                return {"upsertView": {"view": {"id": "view1", "name": variables["name"]}, "inserted": True}}
            case "View":
                nodes = [{"node": view | {"id": "view1"}} for view in self.views[-1:]]
                return {"project": {"allViews": {"edges": nodes}}}
        return {"viewer": {"id": "1", "entity": "team", "username": "me", "teams": {"edges": []}}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.server.silent:
            self.server.closing.wait(120)
            return
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        body, reply = json.loads(gzip.decompress(raw) if self.headers["Content-Encoding"] == "gzip" else raw), {}
        if self.path == "/graphql":
            reply = {"data": self.server.answer(body["query"], body.get("variables") or {})}
        elif self.server.stalled:
            self.server.closing.wait(120)
        else:
            self.server.history += map(
                json.loads, body.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            )
            self.server.exit_codes += [body["exitcode"]] if "exitcode" in body else []
        content = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        """Quiet."""


@contextmanager
def wandb_server(silent=False, stalled=False):
    """A silent server answers nothing. A stalled one starts a run, and then takes none of its data."""
    with Server(silent, stalled) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
