"""`api`, `bedrock_agent` and a user's own backend, on the wire and at compile time."""

import base64
import json
import re
import threading
from urllib.parse import parse_qsl

import boto3
import pytest

from concursus import ConcursusError, InvalidInput, RunFailed, Team
from tests.invoke.converse import frame
from tests.invoke.peers import Outcome
from tests.teams import TEXT, manifest, plan_of, serving, supervise

FINE = 200, "application/json", {"out": "fine"}
BEDROCK_AGENT = {"backend": "bedrock_agent", "agent_id": "AGENT12345", "alias_id": "TSTALIASID"}


@pytest.fixture
def server(monkeypatch):
    with serving(lambda _: loopback.reply()) as loopback:
        loopback.reply, loopback.RequestHandlerClass.do_PATCH = (
            lambda: FINE,
            loopback.RequestHandlerClass.do_POST,
        )
        monkeypatch.setenv("AWS_ENDPOINT_URL", loopback.url)
        yield loopback


def api(url, **runtime):
    return {"backend": "api", "url": url, **runtime}


@pytest.mark.parametrize("method", ["GET", "DELETE", "POST", "PUT", "PATCH"])
def test_an_api_gets_a_body_if_its_method_has_one_and_only_a_get_is_safe(server, method):
    runtime = api(server.url, method=method.lower())
    assert Outcome({"q": "é"}, runtime=runtime).output == {"out": "fine"}
    [request] = server.requests
    assert request.command == method
    assert json.loads(request.body or "null") == ({"q": "é"} if method.startswith("P") else None)
    assert plan_of(manifest("a", runtime=runtime)).entries["a"].side_effecting == (method != "GET")


def test_values_stay_text_in_the_path_the_query_and_headers(server):
    text = "../a b?c=d&e#é{{ 1 }}%2e"
    runtime = api(
        server.url + "/v1/{{ q }}/x?fixed={{ q }}",
        query={"q": "{{ q }}", "tag": "{{ tags }}"},
        headers={"X-Q": "<{{ q }}>"},
    )
    assert Outcome({"q": text, "tags": ["a", 2]}, runtime=runtime).output == {"out": "fine"}
    path, _, query = server.requests[0].path.partition("?")
    assert path == "/v1/..%2Fa%20b%3Fc%3Dd%26e%23%C3%A9%7B%7B%201%20%7D%7D%252e/x"
    assert parse_qsl(query) == [("fixed", text), ("q", text), ("tag", "a"), ("tag", "2")]
    assert server.requests[0].headers["x-q"].encode("latin-1").decode() == f"<{text}>"


def test_a_value_that_would_change_the_request_is_refused_unsent(server):
    assert "would change the URL's path" in Outcome({"q": ".."}, runtime=api(server.url + "/a/{{ q }}")).error
    assert (
        "line break" in Outcome({"q": "a\r\nb: c"}, runtime=api(server.url, headers={"X": "{{ q }}"})).error
    )
    assert not server.requests


def streams(server, *frames):
    server.reply = lambda: (200, "application/vnd.amazon.eventstream", b"".join(frames))


def chunk(data):
    return frame("chunk", {"bytes": base64.b64encode(data).decode()})


def step(**parts):
    return frame("trace", {"trace": {"orchestrationTrace": parts}})


def guardrail(action):
    found = {"sensitiveInformationPolicy": {"piiEntities": [{"type": "NAME", "action": action}]}}
    return frame(
        "trace", {"trace": {"guardrailTrace": {"action": "INTERVENED", "outputAssessments": [found]}}}
    )


LOOKUP = step(invocationInput={"knowledgeBaseLookupInput": {"knowledgeBaseId": "KB12345678", "text": "bees"}})
THROTTLE = frame("throttlingException", {"message": "slow down"}, "exception")


def test_a_bedrock_agent_gets_the_request_that_boto3_would_send(server):
    usage = step(modelInvocationOutput={"metadata": {"usage": {"inputTokens": 5, "outputTokens": 2}}})
    streams(server, usage, chunk(b"h\xc3"), chunk(b"\xa9llo"))
    outcome = Outcome({"q": "é"}, runtime=BEDROCK_AGENT, request="Say {{ q }}")
    assert outcome.output == {"out": "héllo"}
    assert outcome.supervisor.summary()["nodes"]["a"]["tokens"] == 7
    ids = {"agentId": "AGENT12345", "agentAliasId": "TSTALIASID"}
    ids["sessionId"] = re.search(r"/sessions/([\w.:-]{2,100})/", server.requests[0].path)[1]
    reply = boto3.client("bedrock-agent-runtime").invoke_agent(**ids, inputText="Say é", enableTrace=True)
    trace, *_ = reply["completion"]
    assert trace["trace"]["trace"]["orchestrationTrace"]["modelInvocationOutput"]["metadata"]["usage"]
    ours, theirs = (
        (r.path, json.loads(r.body), r.headers["authorization"].split(",")[0]) for r in server.requests
    )
    assert ours == theirs


def test_a_bedrock_agents_files_become_artifacts(server):
    streams(
        server,
        frame("files", {"files": [{"name": "a.csv", "type": "text/csv", "bytes": "YSxi"}]}),
        chunk(b"ok"),
    )
    output = Outcome(runtime=BEDROCK_AGENT, outputs={"out": TEXT, "table": {"type": "artifact"}}).output
    assert (output["out"], output["table"]["size"]) == ("ok", 3)


@pytest.mark.parametrize(
    ("frames", "complaint"),
    [
        (
            [chunk(b"a"), frame("badGatewayException", {"message": "no"}, "exception")],
            "badGatewayException: no",
        ),
        ([chunk(b"a"), chunk(b"b")[:-3]], "cut off"),
        ([frame("returnControl", {})], "returned control"),
        ([], "no answer"),
        (
            [step(invocationInput={"actionGroupInvocationInput": {"function": "f"}})] * 2,
            "repeat, ending with f",
        ),
        ([LOOKUP] * 2, "repeat, ending with KB12345678"),
        ([LOOKUP, THROTTLE], "throttlingException: slow down"),
        ([guardrail("BLOCKED"), chunk(b"Sorry, I cannot.")], "a guardrail blocked"),
    ],
    ids=["exception", "cut", "control", "empty", "loop", "lookups", "late throttle", "guardrail"],
)
def test_a_bedrock_agents_bad_stream_fails(server, frames, complaint):
    streams(server, *frames)
    assert complaint in Outcome(runtime=BEDROCK_AGENT, monitor={"loop_window": 2}).error


@pytest.mark.parametrize("side_effecting", [False, True])
def test_a_throttle_in_the_stream_is_waited_out_unless_the_agent_may_have_acted(server, side_effecting):
    replies = [guardrail("ANONYMIZED") + chunk(b"hi, {NAME}"), THROTTLE]
    server.reply = lambda: (200, "application/vnd.amazon.eventstream", replies.pop())
    outcome = Outcome(runtime=BEDROCK_AGENT, spec={"side_effecting": side_effecting})
    assert outcome.output == (None if side_effecting else {"out": "hi, {NAME}"})


def test_a_bedrock_agents_quota_is_waited_out_though_it_comes_as_http_400(server):
    def over_quota():
        streams(server, chunk(b"hi"))
        head = b"HTTP/1.0 400 Bad Request\r\nx-amzn-ErrorType: ServiceQuotaExceededException\r\n\r\n"
        server.requests[0].wfile.write(head)

    server.reply = over_quota
    assert Outcome(runtime=BEDROCK_AGENT).output == {"out": "hi"}


@pytest.mark.parametrize("backend", ["api", "bedrock_agent"])
def test_a_failed_or_slow_call_is_sent_once_per_attempt(server, backend):
    runtime, release = api(server.url) if backend == "api" else BEDROCK_AGENT, threading.Event()
    server.reply = lambda: (503, "text/plain", b"down")
    assert "HTTP 503: down" in Outcome(runtime=runtime, spec={"max_attempts": 2}).error
    server.reply = lambda: release.wait(20) and None
    assert "no answer within" in Outcome(runtime=runtime, spec={"timeout_s": 2}).error
    release.set()
    assert len(server.requests) == 3


OWN = """
    from concursus import NodeExecutor
    from concursus.invoke.call import Reply

    class Shout(NodeExecutor):
        calls = 0
        async def call(self, call):
            self.calls += 1
            if call.attempt == 1:
                raise OSError("not yet")
            return Reply(f"{call.request['q'].upper()}{call.entry.options['mark']}{self.calls}")

    class Bare(NodeExecutor):
        async def call(self, call):
            return {"out": "hi"}

    class Unready(Shout):
        async def prepare(self, call):
            raise KeyError("queue")

    class Messy(Shout):
        async def release(self, call, *, cut_short):
            raise KeyError("queue")
        async def close(self):
            raise KeyError("queue")

    class Unfinished(NodeExecutor): ...
    class Stranger: ...
"""


def own(write, backend):
    declared = f"""
        runtime: {{backend: "{backend}", options: {{mark: "!"}}}}
        contract: {{inputs: {{q: {{type: string}}}}, outputs: {{out: {{type: string}}}}}}
        spec: {{max_attempts: 2}}
    """
    team = Team.load(write({"a.agent.yaml": declared, "own_backends.py": OWN}))
    return supervise(team.compile(), mode="local").run({"q": "hi"})


@pytest.mark.parametrize("name", ["Shout", "Messy"])
def test_a_users_backend_gets_its_options_and_retries_and_its_tidying_up_loses_no_result(write, name):
    assert own(write, f"own_backends:{name}") == {"a": {"out": "HI!2"}}


@pytest.mark.parametrize(("name", "complaint"), [("Bare", "return Reply"), ("Unready", "KeyError: 'queue'")])
def test_a_backends_fault_fails_its_node(write, name, complaint):
    with pytest.raises(RunFailed, match=complaint):
        own(write, f"own_backends:{name}")


@pytest.mark.parametrize(
    ("backend", "complaint"),
    [
        ("own_backends:Unfinished", "give it `call`"),
        ("own_backends:Stranger", "is not a NodeExecutor"),
        ("no_such_module:Shout", "cannot be imported"),
    ],
)
def test_a_faulty_backend_is_refused_before_any_call(write, backend, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        own(write, backend)


@pytest.mark.parametrize(
    ("runtime", "complaint"),
    [
        ({"backend": "strands"}, "add 'model_id:'"),
        ({"backend": "gateway", "url": "https://example.com/mcp"}, "add 'tool:'"),
        (BEDROCK_AGENT | {"alias_id": "../x"}, "up to 10 letters and digits"),
        (api("https://{{ q }}/"), "no template in the host"),
        (api("https://example.com/#a"), "never sent"),
        (api("https://example.com/{{ missing }}"), "missing"),
        (api("https://example.com/", query={"api_key": "abc"}), "literal credential"),
        (api("https://example.com/", options={"a": 1}), "backend: MODULE:CLASS"),
        ({"backend": "http", "endpoint": "https://example.com/", "tool": "t"}, "add 'protocol: MCP'"),
        ({"backend": "gatway"}, "gateway"),
    ],
)
def test_a_backends_mistakes_are_found_at_compile_time(runtime, complaint):
    with pytest.raises(ConcursusError, match=complaint):
        plan_of(manifest("a", inputs={"q": TEXT}, runtime=runtime))
