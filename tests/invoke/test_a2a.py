"""A2A against the real SDK's server: AgentCore's own, which takes 0.3, and one that takes only 1."""

import asyncio
import json
import threading

import pytest
from a2a import helpers
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, TaskState
from a2a.utils.errors import InvalidParamsError
from bedrock_agentcore.runtime.a2a import build_a2a_app
from starlette.applications import Starlette

from tests.invoke.peers import ARN, Outcome, front, running
from tests.teams import TEXT, serving

calls, cancelled, polled = [], threading.Event(), threading.Event()
text = helpers.new_text_part


class Agent(AgentExecutor):
    """Does what the message's text names."""

    async def execute(self, context, queue):
        calls.append(order := context.get_user_input())
        if order == "message":
            return await queue.enqueue_event(helpers.new_text_message("héllo"))
        if order == "error":
            raise InvalidParamsError("bad city")
        await queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        await task.start_work()
        if ending := {"fail": task.failed, "ask": task.requires_input, "reject": task.reject}.get(order):
            return await ending(task.new_agent_message([text("which city?")]))
        await self.work(order, task)
        return await task.complete(task.new_agent_message([text("héllo")]) if order == "status" else None)

    async def work(self, order, task):
        if order == "hang":
            await asyncio.Event().wait()
        if order == "slow":
            await asyncio.to_thread(polled.wait, 20)
        for piece in ("hé", "llo"):
            if order == "updates":
                await task.update_status(TaskState.TASK_STATE_WORKING, task.new_agent_message([text(piece)]))
            if order in ("chunks", "slow"):
                await task.add_artifact([text(piece)], "one", append=piece == "llo")
        if order == "data":
            await task.add_artifact([text("here"), helpers.new_data_part({"out": [3, 0.5]})])
        if order == "lists":
            await task.add_artifact([helpers.new_data_part([1]), helpers.new_data_part([2])])
        if order == "file":
            await task.add_artifact([helpers.new_raw_part(b"a,b", "text/csv")])
        if order == "link":
            await task.add_artifact([helpers.new_url_part("s3://reports/a")])

    async def cancel(self, context, queue):
        cancelled.set()
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


@pytest.fixture(scope="module", params=["0.3", "1"])
def url(request):
    handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), AgentCard(name="a"))
    strict = Starlette(routes=create_jsonrpc_routes(handler, "/"))
    with running(build_a2a_app(Agent()) if request.param == "0.3" else strict) as address:
        yield address


@pytest.fixture(autouse=True)
def _fresh():
    for state in (calls, cancelled, polled):
        state.clear()


@pytest.fixture(params=["http", "agentcore"])
def call(request, url, monkeypatch):
    with front(url) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield (
            lambda order, **more: (
                over_http(url, order, **more) if request.param == "http" else live(order, **more)
            )
        )


def over_http(url, order, **declared):
    return Outcome(request=order, runtime={"backend": "http", "endpoint": url, "protocol": "A2A"}, **declared)


def live(order, **declared):
    return Outcome(request=order, registry={"agent_runtime_arn": ARN, "protocol": "A2A"}, **declared)


def test_the_answer_is_found_wherever_the_agent_puts_it(call):
    orders = ["message", "chunks", "status", "updates"]
    assert {order: call(order).output for order in orders} == {order: {"out": "héllo"} for order in orders}
    assert calls == orders


def test_data_keeps_its_integers_and_a_file_becomes_an_artifact(call):
    assert json.dumps(call("data", outputs={"out": {"type": "array"}}).output) == '{"out": [3, 0.5]}'
    assert call("lists", outputs={"out": {"type": "array"}}).output == {"out": [[1], [2]]}
    file = call("file", outputs={"out": {"type": "artifact"}}).output["out"]
    assert (file["content_type"], file["size"]) == ("text/csv", 3)
    assert call("link").output == {"out": "s3://reports/a"}


def test_each_bad_ending_fails_the_node_and_a_question_is_not_retried(call):
    twice = {"spec": {"max_attempts": 2}}
    assert "is input-required, and a run cannot answer: which city?" in call("ask", **twice).error
    assert "the task failed: which city?" in call("fail").error
    assert "the task is rejected" in call("reject").error
    assert "JSON-RPC error" in (error := call("error").error) and "bad city" in error
    assert calls == ["ask", "fail", "reject", "error"]


def test_a_task_that_is_still_working_is_followed_through_a_throttle(url):
    def throttle_once(request):
        if b"messageId" not in request.body and not polled.is_set():
            polled.set()
            return 429, "application/json", {}
        return None

    with front(url) as relay:
        relay.refusal = throttle_once
        assert over_http(relay.url, "slow").output == {"out": "héllo"}
    assert polled.is_set() and calls == ["slow"]


@pytest.mark.parametrize("url", ["1"], indirect=True)
def test_an_unknown_method_under_an_http_error_also_leads_to_version_1(url):
    unknown = 404, "application/json", {"jsonrpc": "2.0", "error": {"code": -32601, "message": "no"}}
    with front(url) as relay:
        relay.refusal = lambda request: b"message/send" in request.body and unknown
        assert over_http(relay.url, "message").output == {"out": "héllo"}


def test_a_timeout_cancels_the_task(url):
    assert "no answer within" in over_http(url, "hang", spec={"timeout_s": 2}).error
    assert cancelled.wait(10) and calls == ["hang"]


@pytest.mark.parametrize(
    ("status", "code", "again"),
    [(200, -32503, True), (200, -32054, True), (429, -32053, True), (424, -32055, False)],
)
def test_only_agentcores_refusals_are_tried_again(monkeypatch, status, code, again):
    replies = [
        (200, "application/json", {"result": {"artifacts": [{"parts": [{"kind": "text", "text": "hi"}]}]}}),
        (status, "application/json", {"error": {"code": code, "message": "no"}}),
    ]
    with serving(lambda r: replies.pop() if "/invocations" in r.path else (200, "text/plain", b"")) as aws:
        monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
        assert live("x", outputs={"out": TEXT}).output == ({"out": "hi"} if again else None)
