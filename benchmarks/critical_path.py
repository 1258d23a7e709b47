"""A run's time over its critical path, beside the peers'. Theirs store nothing."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import engines, shapes
from benchmarks.report import Row

SHAPES = {
    "8 lanes of 6": lambda _: shapes.lanes(8, 6),
    "16 lanes of 10": lambda _: shapes.lanes(16, 10),
    "10 layers of 12": lambda seed: shapes.layers(10, 12, seed),
}
SEEDS = range(100, 105)


def _over(bound: float, run: engines.Run, graph: shapes.Graph, warm: bool) -> float:
    return engines.run_time(run, graph, 1, warm) / bound


def rows(folder: Path) -> Iterator[Row]:
    for name, shape in SHAPES.items():
        ratios = defaultdict(list)
        for seed in SEEDS:
            delays = shapes.latencies(graph := shape(seed), seed)
            path = max(shapes.longest_paths(graph, delays).values())
            ours = engines.concursus(graph, delays, folder, True)
            for label, run in {
                "Concursus's first run": ours,  # which also hashes the plan and creates the database
                "Concursus": ours,
                "LangGraph": engines.langgraph(graph, delays, folder, False),
                "Strands": engines.strands(graph, delays),
                "bare asyncio": engines.bare(graph, delays, folder, False),
                "bare asyncio, synced": engines.bare(graph, delays, folder, True),
            }.items():
                ratios[label].append(_over(path, run, graph, False))
        medians = {label: statistics.median(found) for label, found in ratios.items()}
        ratio = medians.pop("Concursus")
        figures = "; ".join(f"{label} {median:.3f}" for label, median in medians.items())
        yield Row(f"{name}, over the critical path", figures, ratio, 1.02)
    for name in ("8 lanes of 6", "10 layers of 12"):
        ours, theirs = [], []
        for seed in SEEDS[:3]:
            delays = shapes.latencies(graph := SHAPES[name](seed), seed)
            bound = max(*shapes.longest_paths(graph, delays).values(), sum(delays.values()) / 4)
            ours.append(_over(bound, engines.concursus(graph, delays, folder, True, 4), graph, True))
            theirs.append(_over(bound, engines.langgraph(graph, delays, folder, False, 4), graph, False))
        figures = f"LangGraph {statistics.median(theirs):.2f}; Strands has no cap"
        yield Row(f"{name}, four at a time, over the lower bound", figures, statistics.median(ours), 1.10)
