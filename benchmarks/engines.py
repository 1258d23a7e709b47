"""One graph on each engine. Each gives a function that runs it and returns every node's depth.

The peers get their best case: nodes check nothing, and LangGraph's state is one integer.
"""

import asyncio
import gc
import json
import sqlite3
import statistics
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypedDict

from benchmarks import shapes
from benchmarks.agents import step
from concursus import InProcessStateStore, SQLiteStateStore, Supervisor, Team

Run = Callable[[], Awaitable[dict[str, int]]]
Delays = Mapping[str, float] | None


def concursus(graph: shapes.Graph, delays: Delays, folder: Path, durable: bool, cap: int = 1000) -> Run:
    team = shapes.write_team(Path(tempfile.mkdtemp(dir=folder), "team"), graph, delays, cap)
    store = SQLiteStateStore(team.parent) if durable else InProcessStateStore()
    supervisor = Supervisor(Team.load(team).compile(), state_store=store)

    async def run() -> dict[str, int]:
        return {node: output["depth"] for node, output in (await supervisor.arun()).items()}

    return run


def bare(graph: shapes.Graph, delays: Delays, folder: Path, durable: bool) -> Run:
    """The floor: a task a node, no checks, and at most one synced row for each result."""
    database = sqlite3.connect(Path(tempfile.mkdtemp(dir=folder), "bare.db"), isolation_level=None)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE ends (body)")

    async def run() -> dict[str, int]:
        async def call(node: str) -> int:
            inputs = {producer: await tasks[producer] for producer in graph[node]}
            output = await step(delays[node] if delays else 0, **inputs)
            if durable:
                database.execute("INSERT INTO ends VALUES (?)", [json.dumps(output)])
            return output["depth"]

        tasks = {node: asyncio.create_task(call(node)) for node in graph}
        return {node: await task for node, task in tasks.items()}

    return run


class _State(TypedDict):
    depth: Annotated[int, lambda old, new: max(old, new)]


def langgraph(
    graph: shapes.Graph, delays: Delays, folder: Path, durable: bool, cap: int | None = None
) -> Run:
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, StateGraph

    builder, depths = StateGraph(_State), {}

    def work(node: str) -> Callable[[_State], Any]:
        async def call(state: _State) -> dict[str, int]:
            output = await step(delays[node] if delays else 0, before=state["depth"])
            depths[node] = output["depth"]
            return output

        return call

    for node, producers in graph.items():
        builder.add_node(node, work(node))
        builder.add_edge(producers if len(producers) > 1 else (producers or [START])[0], node)
    compiled = builder.compile()
    config = {"recursion_limit": len(graph) + 10} | ({"max_concurrency": cap} if cap else {})

    async def run() -> dict[str, int]:
        depths.clear()
        if not durable:
            await compiled.ainvoke({"depth": 0}, config)
            return depths
        async with AsyncSqliteSaver.from_conn_string(str(folder / "langgraph.db")) as compiled.checkpointer:
            await compiled.checkpointer.conn.execute("PRAGMA synchronous = FULL")
            thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
            await compiled.ainvoke({"depth": 0}, config | thread, durability="sync")
        return depths

    return run


def strands(graph: shapes.Graph, delays: Delays, *_: object) -> Run:
    """Its docs give a custom MultiAgentBase for a node that is a plain function."""
    from strands.multiagent import GraphBuilder
    from strands.multiagent.base import MultiAgentBase, MultiAgentResult, Status

    builder, depths = GraphBuilder(), {}

    class Node(MultiAgentBase):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.id = name

        async def invoke_async(self, *_: object, **__: object) -> MultiAgentResult:
            inputs = {producer: depths[producer] for producer in graph[self.id]}
            depths[self.id] = (await step(delays[self.id] if delays else 0, **inputs))["depth"]
            return MultiAgentResult(status=Status.COMPLETED)

    for node, producers in graph.items():
        builder.add_node(Node(node), node)
        for producer in producers:
            builder.add_edge(producer, node)
    built = builder.set_max_node_executions(2 * len(graph)).build()

    async def run() -> dict[str, int]:
        depths.clear()
        await built.invoke_async("go")
        return depths

    return run


def run_time(run: Run, graph: shapes.Graph, repeats: int, warm: bool = True) -> float:
    """The median, with every run's results checked."""

    async def times() -> list[float]:
        found = []
        for _ in range(repeats + warm):
            gc.collect()
            began = time.perf_counter()
            depths = await run()
            found.append(time.perf_counter() - began)
            assert depths == shapes.depths(graph)
        return found[warm:]

    return statistics.median(asyncio.run(times()))
