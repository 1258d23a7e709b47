"""The `strands` backend: the real Strands, against a loopback ConverseStream."""

import json
import threading

import pytest
from botocore.session import Session

from concursus import ConcursusError
from concursus.hosting.wrapper.model import CUT_SHORT
from tests.invoke.converse import frame, turn
from tests.invoke.peers import Outcome
from tests.teams import TEXT, manifest, plan_of, serving

RUNTIME = {"backend": "strands", "model_id": "us.amazon.nova-pro-v1:0", "system_prompt": "Be brief."}
VERDICT = {"verdict": {"type": "string", "enum": ["yes", "no"]}}


@pytest.fixture
def bedrock(monkeypatch):
    def answer(_):
        reply = server.turns.pop(0)
        return reply() if callable(reply) else reply

    with serving(answer) as server:
        server.asked = lambda: [json.loads(request.body) for request in server.requests]
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


def test_a_lone_text_output_is_the_models_own_words(bedrock):
    bedrock.turns = [turn("Paris, of course.")]
    outcome = Outcome({"q": "France"}, runtime=RUNTIME, request="Capital of {{ q }}?")
    assert outcome.output == {"out": "Paris, of course."}
    [asked] = bedrock.asked()
    assert "nova-pro" in bedrock.requests[0].path and "toolConfig" not in asked
    assert asked["system"][0] == {"text": "Be brief."}
    assert asked["messages"][0]["content"][0] == {"text": "Capital of France?"}


def test_the_model_is_shown_the_contracts_own_schema(bedrock):
    place = {"type": "object", "properties": {"city": TEXT}, "additionalProperties": False}
    stops = {"type": "array", "items": {"$ref": "#/$defs/stop"}, "$defs": {"stop": place}}
    outputs = VERDICT | {"place": place, "stops": stops, "note": TEXT | {"required": False}}
    answer = {"verdict": "yes", "place": {"city": "Oslo"}, "stops": [{"city": "Bergen"}]}
    bedrock.turns = [turn(tool="Outputs", arguments=answer)]
    assert Outcome(runtime=RUNTIME, outputs=outputs).output == answer
    [tool] = bedrock.asked()[0]["toolConfig"]["tools"]
    schema = tool["toolSpec"]["inputSchema"]["json"]
    assert schema["properties"].pop("stops")["items"] == {"$ref": "#/properties/stops/$defs/stop"}
    assert schema["properties"] == VERDICT | {"place": place, "note": TEXT}
    assert set(schema["required"]) == {"verdict", "place", "stops"}


def test_a_model_that_answers_in_prose_is_made_to_use_the_schema_and_all_its_tokens_count(bedrock):
    turns = [turn("Yes!", tokens=10), turn(tool="Outputs", arguments={"verdict": "yes"}, tokens=7)]
    bedrock.turns = turns * 2
    outcome = Outcome(runtime=RUNTIME, outputs=VERDICT)
    assert outcome.output == {"verdict": "yes"}
    assert outcome.supervisor.summary()["nodes"]["a"]["tokens"] == 17
    assert "spent 17 tokens" in Outcome(runtime=RUNTIME, outputs=VERDICT, monitor={"token_budget": 12}).error


def test_a_retry_tells_the_model_what_was_wrong(bedrock):
    bedrock.turns = [turn(tool="Outputs", arguments={"verdict": word}) for word in ("maybe", "no")]
    assert Outcome(runtime=RUNTIME, outputs=VERDICT, spec={"max_attempts": 2}).output == {"verdict": "no"}
    first, second = (asked["messages"] for asked in bedrock.asked())
    assert "maybe" not in str(first) and "maybe" in str(second) and len(second) == 1


@pytest.mark.parametrize("stop", ["content_filtered", "malformed_model_output"])
def test_an_answer_that_was_cut_short_fails(bedrock, stop):
    bedrock.turns = [turn("It is", stop=stop)]
    assert f"cut short: {stop}" in Outcome(runtime=RUNTIME).error


def test_every_stop_reason_of_converse_is_known():
    reasons = Session().get_service_model("bedrock-runtime").shape_for("StopReason").enum
    assert set(reasons) - set(CUT_SHORT) == {"end_turn", "stop_sequence", "tool_use"}


def test_a_failed_or_slow_call_reaches_the_model_once(bedrock):
    release = threading.Event()
    bedrock.turns = [(500, "application/json", {"message": "it broke"}), lambda: release.wait(30) and None]
    assert "it broke" in Outcome(runtime=RUNTIME).error
    assert "no answer within" in Outcome(runtime=RUNTIME, spec={"timeout_s": 5}).error
    assert len(bedrock.requests) == 2 and not bedrock.requests[1].wfile.closed  # the run did not wait for it
    release.set()


def test_a_timeout_hangs_up_on_a_model_that_is_still_writing(bedrock):
    hung_up = threading.Event()

    def ramble():
        write = bedrock.requests[0].wfile.write
        write(b"HTTP/1.0 200 OK\r\n\r\n" + frame("messageStart", {"role": "assistant"}))
        try:
            while not hung_up.wait(0.01):
                write(frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "and " * 300}}))
        finally:
            hung_up.set()

    bedrock.turns = [ramble]
    assert "no answer within" in Outcome(runtime=RUNTIME, outputs=VERDICT, spec={"timeout_s": 5}).error
    assert hung_up.wait(20) and len(bedrock.requests) == 1


def test_a_model_cannot_be_asked_for_a_file():
    with pytest.raises(ConcursusError, match="a model cannot give a file"):
        plan_of(manifest("a", runtime=RUNTIME, outputs={"out": {"type": "artifact"}}))
