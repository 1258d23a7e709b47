"""MCP against the real SDK's server: over `http`, through InvokeAgentRuntime, and behind a Gateway."""

import json
from contextlib import ExitStack
from typing import Annotated

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from mcp import MCPError
from mcp.server import Server
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.message import ServerMessageMetadata
from mcp.types import (
    EmbeddedResource,
    EmptyResult,
    InputRequiredResult,
    ListToolsResult,
    PingRequest,
    ResourceLink,
    TextResourceContents,
    Tool,
)
from pydantic import BaseModel, Field

from tests.invoke.peers import ARN, Hang, Outcome, front, running
from tests.teams import TEXT

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")
MODES = {
    f"{state}-{form}": {"stateless_http": state == "stateless", "json_response": form == "json"}
    for state in ("stateless", "stateful")
    for form in ("json", "sse")
}
COUNTED = {"words": {"type": "integer"}, "first": TEXT}
calls, hang = [], Hang()


class Count(BaseModel):
    words: int
    first: str


def count(text: str) -> Count:
    calls.append(text)
    return Count(words=len(text.split()), first=text.split()[0])


def say() -> str:
    return "héllo"


def unstructured():
    return {"words": 1, "first": "x"}


def embedded():
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="note://a", text="héllo"))


def link():
    return ResourceLink(type="resource_link", uri="s3://reports/a", name="a")


def draw():
    return ["a dot", Image(data=b"\x89PNG", format="png")]


def refuse():
    calls.append("refuse")
    raise ToolError("no such city")


def invalid():
    calls.append("invalid")
    raise MCPError(-32602, "bad city")


async def struggle(ctx: Context):
    await ctx.report_progress(1, 2, "half")
    await ctx.error("disk full")
    await ctx.error("disk still full")
    await hang()


async def wait():
    calls.append("wait")
    await hang()


async def ping(ctx: Context) -> str:
    metadata = ServerMessageMetadata(related_request_id=ctx.request_context.request_id)
    await ctx.session.send_request(PingRequest(), EmptyResult, metadata=metadata)
    return "ponged"


async def elicit(ctx: Context):
    await ctx.elicit("Which?", Count)


def app(*tools, **options):
    server = MCPServer("tools", log_level="CRITICAL")
    for tool in tools:
        server.tool()(tool)
    return server.streamable_http_app(**options)


@pytest.fixture(scope="module")
def urls():
    tools = count, say, unstructured, embedded, link, draw, refuse, invalid, struggle, wait, ping, elicit
    with ExitStack() as stack:
        yield {m: stack.enter_context(running(app(*tools, **MODES[m]))) + "/mcp" for m in MODES}


@pytest.fixture(autouse=True)
def _fresh():
    calls.clear()
    hang.cancelled.clear()


def call(url, tool, given=None, **declared):
    runtime = {"backend": "http", "endpoint": url, "protocol": "MCP"} | ({"tool": tool} if tool else {})
    return Outcome(given, runtime=runtime, **declared)


def live(tool, given=None, **declared):
    registry = {"agent_runtime_arn": ARN, "protocol": "MCP"}
    return Outcome(given, registry=registry, runtime={"tool": tool}, **declared)


@pytest.mark.parametrize("mode", MODES)
def test_a_tool_is_called_once_directly_and_through_agentcore(urls, mode, monkeypatch):
    assert call(urls[mode], "count", {"text": "a b"}, outputs=COUNTED).output == {"words": 2, "first": "a"}
    with front(urls[mode]) as agentcore:
        monkeypatch.setenv("AWS_ENDPOINT_URL", agentcore.url)
        assert live("count", {"text": "c"}, outputs=COUNTED).output == {"words": 1, "first": "c"}
    assert calls == ["a b", "c"]


@pytest.mark.parametrize("mode", MODES)
def test_an_error_result_and_a_json_rpc_error_fail_the_node_after_one_call(urls, mode):
    assert "no such city" in call(urls[mode], "refuse").error
    assert "JSON-RPC error -32602: bad city" in call(urls[mode], "invalid").error
    assert calls == ["refuse", "invalid"]


@pytest.mark.parametrize(
    ("tool", "outputs", "expected"),
    [
        ("say", {"out": TEXT}, {"out": "héllo"}),
        ("say", {"result": TEXT}, {"result": "héllo"}),
        ("embedded", {"out": TEXT}, {"out": "héllo"}),
        ("link", {"out": TEXT}, {"out": "s3://reports/a"}),
        ("unstructured", COUNTED, {"words": 1, "first": "x"}),
        ("ping", {"out": TEXT}, {"out": "ponged"}),
    ],
)
def test_each_kind_of_result_fills_the_contract(urls, tool, outputs, expected):
    outcome = call(urls["stateful-sse"], tool, outputs=outputs)
    assert outcome.output == expected, outcome.error


def test_an_image_becomes_an_artifact(urls):
    outcome = call(urls["stateless-json"], "draw", outputs={"caption": TEXT, "image": {"type": "artifact"}})
    assert outcome.output["caption"] == "a dot"
    assert (outcome.output["image"]["content_type"], outcome.output["image"]["size"]) == ("image/png", 4)


def test_a_tool_that_asks_a_question_fails_at_once(urls):
    assert "asked for elicitation/create" in call(urls["stateful-sse"], "elicit").error


def test_the_monitor_hears_notifications(urls):
    outcome = call(urls["stateful-sse"], "struggle", monitor={"error_threshold": 2})
    assert "2 errors, the last being: disk still full" in outcome.error
    assert hang.cancelled.wait(10)


@pytest.mark.parametrize("mode", ["stateless-sse", "stateful-json"])
def test_a_timeout_ends_the_tool_which_was_called_once(urls, mode):
    assert "no answer within" in call(urls[mode], "wait", spec={"timeout_s": 2}).error
    assert hang.cancelled.wait(10) and calls == ["wait"]


def test_the_tool_may_be_left_out_only_if_there_is_one(urls):
    with running(app(say)) as url:
        assert call(f"{url}/mcp", None).output == {"out": "héllo"}
    assert "set runtime.tool to one of: count, say" in call(urls["stateless-sse"], None).error


def test_a_list_of_tools_is_read_to_its_last_page():
    async def list_tools(_, params):
        name, cursor = ("two", None) if params and params.cursor else ("one", "more")
        return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"})], next_cursor=cursor)

    with running(Server("paged", on_list_tools=list_tools).streamable_http_app()) as url:
        assert "set runtime.tool to one of: one, two" in call(f"{url}/mcp", None).error


def test_a_server_that_takes_no_greeting_is_called_in_the_revision_of_2026(monkeypatch):
    def weather(city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})]) -> str:
        return f"rain in {city}"

    def question() -> InputRequiredResult:
        return InputRequiredResult(request_state="later")

    async def newest_only(scope, receive, send):
        headers = {b"mcp-protocol-version": b"2026-07-28"} | dict(scope.get("headers", ()))
        await both(scope | {"headers": list(headers.items())}, receive, send)

    both = app(count, weather, question, struggle)
    with running(newest_only) as base, front(url := f"{base}/mcp") as agentcore:
        for city in ("Oslo", "Tromsø"):
            assert call(url, "weather", {"city": city}).output == {"out": f"rain in {city}"}
        assert "asked for more input" in call(url, "question").error
        assert "2 errors" in call(url, "struggle", monitor={"error_threshold": 2}).error
        monkeypatch.setenv("AWS_ENDPOINT_URL", agentcore.url)
        assert live("count", {"text": "c"}, outputs=COUNTED).output == {"words": 1, "first": "c"}
    assert calls == ["c"]


@pytest.mark.parametrize(("code", "expected"), [(-32003, ["c"]), (-32005, ["c"]), (-32010, [])])
def test_only_agentcores_refusals_are_tried_again(urls, monkeypatch, code, expected):
    errors = [(200, "application/json", {"jsonrpc": "2.0", "error": {"code": code, "message": "no"}})]
    with front(urls["stateless-sse"]) as agentcore:
        agentcore.refusal = lambda request: b"tools/call" in request.body and errors and errors.pop()
        monkeypatch.setenv("AWS_ENDPOINT_URL", agentcore.url)
        outcome = live("count", {"text": "c"}, outputs=COUNTED)
    assert calls == expected and (str(code) in outcome.error) == (not expected)


def test_every_request_to_a_gateway_has_a_valid_signature(urls):
    with front(urls["stateful-sse"]) as gateway:
        runtime = {"backend": "gateway", "url": f"{gateway.url}/mcp", "tool": "count"}
        assert Outcome({"text": "é"}, outputs=COUNTED, runtime=runtime).output == {"words": 1, "first": "é"}
        assert "no such city" in Outcome(runtime=runtime | {"tool": "refuse"}).error
        assert "no answer" in Outcome(runtime=runtime | {"tool": "wait"}, spec={"timeout_s": 2}).error
        assert hang.cancelled.wait(10) and calls == ["é", "refuse", "wait"]
    assert json.loads(gateway.requests[2].body)["params"]["arguments"] == {"text": "é"}
    signer = SigV4Auth(Credentials("test", "test"), "bedrock-agentcore", "us-east-1")
    for request in gateway.requests:
        _, names, signature = (part.partition("=")[2] for part in request.headers["authorization"].split(","))
        headers = {name: request.headers[name] for name in names.split(";")}
        seen = AWSRequest(request.command, gateway.url + request.path, headers, request.body)
        seen.context["timestamp"] = headers["x-amz-date"]
        assert signature == signer.signature(
            signer.string_to_sign(seen, signer.canonical_request(seen)), seen
        )
