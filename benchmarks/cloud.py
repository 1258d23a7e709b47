"""The cloud driver on the emulator: its time, its calls to AWS, and what those would cost."""

import os
import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from benchmarks import shapes
from benchmarks.prices import bills
from benchmarks.report import Row
from supervisor_lambda.supervisor import TURNS_PER_EXECUTION
from tests.e2e.cloud import Cloud
from tests.e2e.crew import Crew, Desk, rested
from tests.support import until
from tests.teams import expected

SHAPES = {
    "a chain of 6": (shapes.lanes(1, 6), 2),
    "4 lanes of 4": (shapes.lanes(4, 4), 4),
    "4 layers of 5": (shapes.layers(4, 5, seed=100), 4),
    "a fan-out of 12": (shapes.fan_out(13), 4),
    "a fan-out of 20": (shapes.fan_out(21), 4),
}
WIDTH = 5


class SlowDesk(Desk):
    def __init__(self, delays: Mapping[str, float]) -> None:
        super().__init__()
        self._delays = delays

    def answer(self, request):
        time.sleep(self._delays.get(request.path[1:], 0))
        return super().answer(request)


@dataclass(frozen=True)
class Measured:
    seconds: float
    counts: Counter[str]


@contextmanager
def deployed(folder: Path) -> Iterator[Crew]:
    """This process reaches only the emulator meanwhile, whatever account the user has."""
    cloud = Cloud(folder)
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with (
        mock.patch.dict(os.environ, others | cloud.settings, clear=True),
        cloud.running(),
        Crew.deployed(cloud, folder / "teams/crew") as crew,
    ):
        yield crew


def measure(
    crew: Crew, graph: shapes.Graph, delays: Mapping[str, float], turns: int | None = None
) -> Measured:
    """One run of hosted agents, from its first event to its last."""
    constants = {"supervisor_lambda.supervisor.TURNS_PER_EXECUTION": turns} if turns else {}
    crew.cloud.control(reset=True, constants=constants)
    crew.desk = SlowDesk(delays)
    view = crew.launch(*(crew.hosted_agent(node, *after) for node, after in graph.items()))
    until(lambda: len(crew.desk.calls) == len(graph), patience=600)
    assert rested(view) == "succeeded"
    counts = crew.ended()
    assert (view.outputs(), crew.desk.calls) == (expected(graph), dict.fromkeys(graph, 1))
    assert all(work.shared and not work.shared.error for work in view.state.nodes)
    assert counts["callback timeouts"] == 0
    return Measured(view.state.finished.at - view.created.at, counts)


def rows(folder: Path) -> Iterator[Row]:
    with deployed(folder) as crew:
        # More than the widest shape, since a worker still writes to Memory as its consumers start.
        warming = shapes.lanes(24, 1)
        measure(crew, warming, dict.fromkeys(warming, 5))
        yield from times(crew)
        yield from calls(crew)


def times(crew: Crew) -> Iterator[Row]:
    for name, (graph, longest) in SHAPES.items():
        draw = random.Random(100).uniform
        delays = {node: draw(2, longest) for node in graph}
        run, path = measure(crew, graph, delays), max(shapes.longest_paths(graph, delays).values())
        what = f"{name} in the cloud, agents of 2{f' to {longest}' * (longest > 2)} s"
        figures = f"{run.seconds:.2f} s, {path:.2f} s; {run.counts['appends refused']} appends made again"
        yield Row(f"{what}, over the critical path", figures, run.seconds / path, 1.10)
        yield Row(f"{what}, on paper", bills(graph, run.counts))


def calls(crew: Crew) -> Iterator[Row]:
    """Each hand-over may bring in another of Lambda's environments, which reads the log once."""

    def per_node(size: int, turns: int | None = None) -> dict[str, float]:
        counts = measure(crew, shapes.layers(size // WIDTH, WIDTH, seed=100), {}, turns).counts
        return {name: count / size for name, count in counts.items()}

    small, large, scaled = per_node(50), per_node(500), per_node(50, TURNS_PER_EXECUTION // 10)
    for what, count, few in (
        ("AWS calls per node, 500 nodes over 50", "calls", small),
        ("DynamoDB items read per node, 500 nodes over 50", "items read", small),
        (
            "DynamoDB items read per node, 500 nodes over 50 that are handed over as often",
            "items read",
            scaled,
        ),
    ):
        yield Row(what, f"{large[count]:.1f}, {few[count]:.1f}", large[count] / few[count], 1)
    lost = (f"{counts['appends refused']:.1f}" for counts in (large, small))
    yield Row(
        "appends per node that lost their number and were made again, 500 and 50 nodes", ", ".join(lost)
    )
