import json
import threading

import pytest

from concursus import RunFailed
from tests.teams import TEXT, manifest, plan_of, serving, supervise

JSON = "application/json"


def call(url, spec=None, **runtime):
    agent = manifest(
        "a", inputs={"q": TEXT}, spec=spec, runtime={"backend": "http", "endpoint": url, **runtime}
    )
    return supervise(plan_of(agent)).run({"q": "é"}, run_id="r1")["a"]["out"]


def test_an_agent_gets_its_inputs_and_an_idempotency_key_and_nothing_else():
    with serving(lambda _: (200, JSON, {"out": "fine"})) as server:
        assert call(server.url, headers={"X-Team": "blue"}) == "fine"
    [request] = server.requests
    assert json.loads(request.body) == {"q": "é"}
    assert (request.headers["idempotency-key"], request.headers["x-team"]) == ("r1/a", "blue")


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ((500, "text/plain", b"boom"), "HTTP 500: boom"),
        ((302, "text/plain", b""), "HTTP 302"),
        ((200, JSON, b'{"out": '), "not valid JSON"),
        ((200, JSON, b""), "out is missing"),
    ],
)
def test_a_bad_reply_fails_after_one_request(reply, complaint):
    with serving(lambda _: reply) as server, pytest.raises(RunFailed, match=complaint):
        call(server.url)
    assert len(server.requests) == 1


def test_a_reply_that_drips_is_cut_off_at_the_deadline():
    hung_up = threading.Event()

    def drip(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        try:
            while not hung_up.wait(0.01):
                request.wfile.write(b" ")
        finally:
            hung_up.set()

    with serving(drip) as server:
        with pytest.raises(RunFailed, match="no answer within"):
            call(server.url, {"timeout_s": 2})
        assert hung_up.wait(20)
    assert len(server.requests) == 1


def test_a_reply_past_the_limit_is_refused_unread():
    def announce(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: 100000001\r\n\r\n")

    with serving(announce) as server, pytest.raises(RunFailed, match="larger than 100 MB"):
        call(server.url)
