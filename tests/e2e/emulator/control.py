"""Counts requests, injects faults, and takes orders from tests on a port of its own."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from emulator import durable, lambdas, runtimes, schedules, state
from emulator.meter import meter
from ministack import app
from ministack.core.responses import error_response_json

Json = Any


class Orders(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if order.get("reset"):
            state.executions.clear()
            lambdas.drain()
            state.executions.clear()  # and those that the drained ones began
            for setting in (state.counts, state.held, state.faults, state.constants, state.timeouts):
                setting.clear()
        state.faults.update(order.get("faults", {}))
        for name, value in order.get("constants", {}).items():
            if value is None:
                del state.constants[name]
            else:
                state.constants[name] = value
        state.timeouts.update(order.get("timeouts", {}))
        if order.get("time_out_waits"):
            durable.time_out_waits()
        if order.get("deliver"):
            durable.deliver_held()
        if "fire" in order:
            schedules.fire(*order["fire"])
        killed = lambdas.kill(order["kill"]) if "kill" in order else 0
        facts = {"killed": killed, "open sessions": runtimes.open_sessions(), "busy": len(lambdas._busy)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dict(state.counts) | facts).encode())

    def log_message(self, *_: Any) -> None:
        """Tests poll this."""


def watch(service: str) -> None:
    original = app.SERVICE_HANDLERS[service]

    async def handle(method: str, path: str, headers: Json, body: bytes, query: Json) -> Json:
        from_lambda = "Credential=ASIA" in headers.get("authorization", "")
        if "durable-execution-callbacks" in path and state.strikes("drop a wake-up"):
            return 200, {}, b""
        if service == "dynamodb" and from_lambda and state.strikes("throttle the table"):
            return error_response_json("ProvisionedThroughputExceededException", "Rate exceeded", 400)
        if service == "events" and from_lambda and state.strikes("refuse a notice"):
            refused = {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "InternalFailure"}]}
            return 200, {"Content-Type": "application/json"}, json.dumps(refused).encode()
        if path.endswith("/invocations") and from_lambda and state.strikes("deny an invocation"):
            return error_response_json("AccessDeniedException", "not now", 403)
        if from_lambda and b"#dispatched" in body and state.strikes("kill the supervisor as it dispatches"):
            lambdas.kill("supervisor")
        is_summons = path.endswith("/invocations") and from_lambda and b'-r2"' in body
        if is_summons and state.strikes("kill the supervisor between rounds"):
            lambdas.kill("supervisor")
            return error_response_json("ServiceException", "its caller is gone", 500)
        response = await original(method, path, headers, body, query)
        if from_lambda:
            meter(service, method, path, headers, body, response[2])
        return response

    app.SERVICE_HANDLERS[service] = handle


def install() -> None:
    for service in ("dynamodb", "events", "lambda", "s3", "ssm", "bedrock-agentcore"):
        watch(service)
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["CONTROL_PORT"])), Orders)
    threading.Thread(target=server.serve_forever, daemon=True).start()
