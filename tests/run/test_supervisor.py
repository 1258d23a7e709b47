import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from concursus import InProcessStateStore, InvalidInput, RunFailed, Supervisor
from concursus.invoke.call import CallRefused
from tests.teams import TEXT, Agents, expected, fail, graphs, manifest, plan_of, plan_of_graph, supervise


@given(graphs())
def test_every_node_runs_once_with_all_its_inputs(graph):
    agents = Agents()
    assert supervise(plan_of_graph(graph), agents).run() == expected(graph)
    assert agents.calls == Counter(graph.keys())


class Disk(InProcessStateStore):
    """Keeps what each sync had made safe."""

    buffers = True

    def __init__(self):
        super().__init__()
        self.syncs = [set()]

    def flush(self):
        if (keys := {event.key for event in self.replay()}) != self.syncs[-1]:
            self.syncs.append(keys)


@given(graphs(), st.data())
def test_a_call_waits_for_the_disk_to_hold_its_claim_and_its_producers_results(graph, data):
    disk, turns = Disk(), {node: data.draw(st.integers(0, 3)) for node in graph}

    async def check(call):
        assert {f"{call.node}#1#claimed", *(f"{p}#1#ended" for p in graph[call.node])} <= disk.syncs[-1]
        for _ in range(turns[call.node]):
            await asyncio.sleep(0)

    supervise(plan_of_graph(graph), Agents(**dict.fromkeys(graph, check)), state_store=disk).run()
    assert disk.syncs[-1] == {event.key for event in disk.replay()}


def test_calls_that_start_together_share_their_syncs():
    plan = plan_of_graph({f"n{index}": [] for index in range(30)}, max_concurrency=30)
    supervise(plan, Agents(), state_store=(disk := Disk())).run()
    assert len(disk.syncs) < 6


def test_a_branch_does_not_wait_for_an_unrelated_one():
    latch = asyncio.Event()

    async def held(_):
        await latch.wait()

    graph = {"slow": [], "quick": [], "child": ["quick"], "join": ["slow", "child"]}
    agents = Agents(slow=held, child=lambda _: latch.set())
    assert supervise(plan_of_graph(graph, {"timeout_s": 20}), agents).run() == expected(graph)


def test_a_failure_blocks_its_descendants_alone():
    ordered = manifest("ordered", spec={"depends_on": ["bad"]})
    plan = plan_of(manifest("bad"), manifest("child", ["bad"]), ordered, manifest("other"))
    supervisor = supervise(plan, agents := Agents(bad=fail))
    with pytest.raises(RunFailed, match="bad: it broke") as failure:
        supervisor.run()
    assert failure.value.outputs == {"other": {"out": "other()"}}
    assert set(agents.calls) == {"bad", "other"}
    statuses = {name: node["status"] for name, node in supervisor.summary()["nodes"].items()}
    assert statuses == {"bad": "failed", "child": "blocked", "ordered": "blocked", "other": "succeeded"}


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ({"out": 42}, 'out: 42 is not of type "string"'),
        ({"out": None}, 'null is not of type "string"'),
        ({"out": float("nan")}, "cannot be stored"),
        ({"other": "x"}, "out is missing; it has other"),
        ({"out": "x", "error": "quota"}, "reported an error: quota"),
        ({"out": " "}, "acceptance rule non_empty"),
    ],
)
def test_a_reply_that_breaks_the_contract_fails_the_producer(reply, complaint):
    producer = manifest("a", outputs={"out": TEXT | {"acceptance": {"non_empty": True}}})
    agents = Agents(a=lambda _: reply)
    with pytest.raises(RunFailed, match=f"a: .*{complaint}"):
        supervise(plan_of(producer, manifest("b", ["a"])), agents).run()
    assert agents.calls == {"a": 1}


def test_undeclared_fields_are_dropped_and_a_bare_value_is_the_only_output():
    agents = Agents(a=lambda _: {"out": "x", "debug": "private"}, b=lambda _: "bare")
    assert supervise(plan_of_graph({"a": [], "b": []}), agents).run() == {
        "a": {"out": "x"},
        "b": {"out": "bare"},
    }


def test_run_inputs_reach_later_nodes_and_bad_ones_are_refused_before_any_call():
    late = manifest("late", ["first"], inputs={"tone": TEXT, "size": {"type": "integer", "default": 3}})
    supervisor = supervise(plan_of(manifest("first", inputs={"tone": TEXT}), late), agents := Agents())
    for bad in ({}, {"tone": 1}, {"tone": "x", "tonne": "y"}):
        with pytest.raises(InvalidInput):
            supervisor.run(bad)
    assert not agents.calls
    assert supervisor.run({"tone": "dry", "late.tone": "warm"})["late"]["out"] == "late(first(dry),3,warm)"


@pytest.mark.parametrize(("spec", "calls"), [({}, 1), ({"max_attempts": 3}, 3)])
def test_max_attempts_bounds_the_calls(spec, calls):
    agents = Agents(a=fail)
    with pytest.raises(RunFailed):
        supervise(plan_of(manifest("a", spec=spec)), agents).run()
    assert [call.attempt for call in agents.seen] == [*range(1, calls + 1)]


def test_a_refusal_is_tried_again_even_for_a_side_effect():
    def throttled_once(call):
        if call.try_ == 1:
            raise CallRefused("slow down")

    supervisor = supervise(plan_of(manifest("a", spec={"side_effecting": True})), Agents(a=throttled_once))
    assert supervisor.run() == {"a": {"out": "a()"}}
    assert supervisor.summary()["nodes"]["a"]["attempts"] == 1


def test_a_timeout_cancels_the_call():
    cancelled = []

    async def forever(_):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    with pytest.raises(RunFailed, match=r"no answer within timeout_s \(0.05 s\)"):
        supervise(plan_of(manifest("a", spec={"timeout_s": 0.05})), Agents(a=forever)).run()
    assert cancelled == [True]


@pytest.mark.parametrize("run_id", ["../../x", "a/b", "", "x" * 65])
def test_a_run_id_cannot_name_a_path(run_id):
    with pytest.raises(InvalidInput, match="not a run id"):
        supervise(plan_of(manifest("a")), Agents()).run(run_id=run_id)


async def refusing(*_):
    return False


@pytest.mark.parametrize("acceptance_fn", [refusing, lambda *_: 1 / 0, lambda *_: None])
def test_an_acceptance_fn_that_refuses_or_raises_fails_the_node(acceptance_fn):
    with pytest.raises(RunFailed, match=r"a: .*acceptance_fn"):
        supervise(plan_of(manifest("a")), Agents(), acceptance_fn=acceptance_fn).run()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"stub": {"a": "x"}}, "did you mean 'stubs'"), ({"labels": {"n": 1}}, "text only")],
)
def test_a_slip_in_the_options_is_refused_before_any_call(options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        supervise(plan_of(manifest("a")), agents := Agents()).run(**options)
    assert not agents.calls


def test_under_the_cap_a_later_run_starts_with_what_took_longest():
    async def slow(_):
        await asyncio.sleep(0.2)

    supervisor = supervise(
        plan_of_graph({"a": [], "b": [], "z": []}, max_concurrency=1), agents := Agents(z=slow)
    )
    supervisor.run()
    supervisor.run()
    assert [call.node for call in agents.seen[::3]] == ["a", "z"]


def test_a_plan_too_large_for_the_log_is_known_again_by_its_hash():
    def run(*keys):
        field = {key: {"type": "string", "description": "x" * 70_000, "title": "t"}[key] for key in keys}
        plan = plan_of(manifest("a", outputs={"out": field}))
        return Supervisor(plan, invoker=agents).run(run_id="r")

    agents = Agents()
    assert run("type", "description") == run("type", "description") == run("description", "type")
    with pytest.raises(InvalidInput, match="another plan"):
        run("type", "description", "title")
    assert agents.calls == {"a": 1}
