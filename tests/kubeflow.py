"""A stand-in for Kubeflow Pipelines' API server, which speaks in `kfp-server-api`'s models.

It runs each submitted pipeline with KFP's local runner, in a process that knows only what a pod
would: the spec, its arguments, and the keys that the Secret would hold.
"""

import json
import os
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import kfp_server_api as api
from servers import HOST

TOKEN = "a-test-token"
POD_ENVIRONMENT = (
    "PATH",
    "TMPDIR",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_EC2_METADATA_DISABLED",
)
CODEC = api.ApiClient()


class Kubeflow(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__((HOST, 0), _Handler)
        self.folder, self.experiments, self.runs = folder, [], []
        self.health = {"apiServerTagName": "2.18.0", "multi_user": True}
        self.fates = []
        """The states in which the next runs are left without running, or errors to answer with."""
        self.url = f"http://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def execute(self, run):
        folder = self.folder / run.run_id
        folder.mkdir(parents=True)
        (folder / "run.json").write_text(json.dumps(CODEC.sanitize_for_serialization(run)))
        environment = {name: os.environ[name] for name in POD_ENVIRONMENT}
        with (folder / "log").open("w") as log:
            command = [sys.executable, __file__]
            code = subprocess.call(command, cwd=folder, env=environment, stdout=log, stderr=log)
        run.state = api.V2beta1RuntimeState.FAILED if code else api.V2beta1RuntimeState.SUCCEEDED


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        names = [
            each["stringValue"]
            for each in json.loads(query.get("filter", "{}")).get("predicates", [])
        ]
        match url.path.removeprefix("/apis/v2beta1/").split("/"):
            case ["healthz"]:
                self._reply(self.server.health)
            case ["experiments"]:
                found = [
                    e
                    for e in self.server.experiments
                    if [e.display_name, e.namespace] == [*names, query.get("namespace")]
                ]
                self._reply(api.V2beta1ListExperimentsResponse(found or None))
            case ["runs"]:
                found = [
                    r
                    for r in self.server.runs
                    if [r.display_name, r.experiment_id] == [*names, query["experiment_id"]]
                ]
                self._reply(api.V2beta1ListRunsResponse(found or None))
            case ["runs", run_id]:
                self._reply(next(run for run in self.server.runs if run.run_id == run_id))

    def do_POST(self):
        body = SimpleNamespace(data=self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith(":terminate"):
            (run,) = (each for each in self.server.runs if each.run_id in self.path)
            run.state, made = api.V2beta1RuntimeState.CANCELED, {}
        elif self.path.endswith("/experiments"):
            made = CODEC.deserialize(body, "V2beta1Experiment")
            made.experiment_id = uuid.uuid4().hex
            self.server.experiments.append(made)
        else:
            fate = self.server.fates.pop(0) if self.server.fates else None
            if isinstance(fate, dict):
                return self._reply(fate, 500)
            made = CODEC.deserialize(body, "V2beta1Run")
            made.run_id, made.state = uuid.uuid4().hex, fate or api.V2beta1RuntimeState.RUNNING
            self.server.runs.append(made)
            if not fate:
                threading.Thread(target=self.server.execute, args=(made,), daemon=True).start()
        return self._reply(made)

    def _reply(self, model, status=200):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.send_error(401)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps(CODEC.sanitize_for_serialization(model)).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    from kfp import components, local
    from kfp.local import placeholder_utils

    submitted = json.loads(Path("run.json").read_text())
    spec = submitted["pipeline_spec"]["pipeline_spec"]
    placeholder_utils.make_random_id = lambda: submitted["run_id"]
    Path("workspace").mkdir()
    local.init(local.SubprocessRunner(use_venv=False), "artifacts", os.path.abspath("workspace"))
    components.load_component_from_text(json.dumps(spec))(
        **submitted["runtime_config"]["parameters"]
    )
