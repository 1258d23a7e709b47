"""A step of a deploy: wait until one of the team's MCP servers answers, before a Gateway asks it."""

import time
import uuid
from contextlib import closing, suppress

from concursus.aws import Aws, AwsError, translated
from concursus.errors import ConcursusError
from concursus.invoke.greeting import GREETING
from concursus.jsonvalue import dumps
from supervisor_lambda.custom_resource import Properties, custom_resource

PATIENCE_S, PAUSE_S = 300.0, 3.0


def wait_until_ready(properties: Properties) -> None:
    aws, give_up = Aws(properties["Arn"].split(":")[3]), time.monotonic() + PATIENCE_S
    while fault := _greet(aws, {"agentRuntimeArn": properties["Arn"], "qualifier": properties["Qualifier"]}):
        if time.monotonic() > give_up:
            raise ConcursusError(
                f"the MCP server {properties['Arn']} does not answer ({fault}); see its logs"
            )
        time.sleep(PAUSE_S)


def _greet(aws: Aws, runtime: dict[str, str]) -> str | None:
    """What went wrong, if anything did."""
    session = f"ready-{uuid.uuid4()}"
    try:
        response = aws.call(
            "bedrock-agentcore",
            "invoke_agent_runtime",
            **runtime,
            runtimeSessionId=session,
            contentType="application/json",
            accept="application/json, text/event-stream",
            payload=dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING}),
        )
        session = response.get("mcpSessionId") or session
        with translated("read its answer"), closing(response["response"]) as body:
            answer = body.read(100_000).decode(errors="replace")
        return None if '"protocolVersion"' in answer else answer[:300] or "an empty reply"
    except AwsError as error:
        return str(error)
    finally:
        with suppress(AwsError):
            aws.call("bedrock-agentcore", "stop_runtime_session", **runtime, runtimeSessionId=session)


handler = custom_resource(wait_until_ready)
