"""From 1,000 nodes to 10,000: load, compile, run, resume and report. Each size has processes of its own."""

import gc
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import shapes
from benchmarks.report import Row

STAGES = ("load", "compile", "run", "resume", "report")


def measure(folder: Path, size: int) -> dict[str, float]:
    """The last node fails at first, so that the resume has a whole log to read and one call to make."""
    from concursus import RunFailed, SQLiteStateStore, Supervisor, Team
    from concursus.state.derived import read_run
    from concursus.state.log import new_run_id, parsed_plan
    from concursus.views.report import report_page

    seconds, run_id, graph = {}, new_run_id(), graph_of(size)

    def timed(stage: str, work: Callable[[], Any]) -> Any:
        # As in a command of its own.
        parsed_plan.cache_clear()
        gc.collect()
        began = time.perf_counter()
        try:
            return work()
        finally:
            seconds[stage] = time.perf_counter() - began

    plan = timed("compile", timed("load", lambda: Team.load(folder)).compile)
    last = list(graph)[-1]
    with suppress(RunFailed):
        timed("run", partial(Supervisor(plan, acceptance_fn=lambda node, _: node != last).run, run_id=run_id))
    del plan
    outputs = timed("resume", lambda: Supervisor.of_run(run_id).resume(run_id))
    assert {node: output["depth"] for node, output in outputs.items()} == shapes.depths(graph)
    assert timed("report", lambda: report_page(read_run(SQLiteStateStore(), run_id)))
    return seconds


def graph_of(size: int) -> shapes.Graph:
    return shapes.layers(size // 25, 25, 11)


def rows(folder: Path) -> Iterator[Row]:
    best = {}
    for size in (1000, 10_000):
        team = shapes.write_team(folder / str(size), graph_of(size), cap=32)
        warm = shapes.write_team(folder / f"warm{size}", graph_of(50))
        command = [sys.executable, "-m", __name__, warm, team, str(size)]
        taken = [json.loads(subprocess.check_output(command)) for _ in range(3)]
        best[size] = {key: min(one[key] for one in taken) for key in taken[0]}
    for stage in STAGES:
        small, large = (best[size][stage] / size * 1e6 for size in best)
        yield Row(
            f"{stage}, per node, 10,000 over 1,000", f"{large:.0f} µs, {small:.0f} µs", large / small, 1.3
        )
    peak = best[10_000]["MB"]
    yield Row("all five on 10,000 nodes, peak memory over 300 MB", f"{peak:.0f} MB", peak / 300, 1)


if __name__ == "__main__":
    measure(Path(sys.argv[1]), 50)  # imports would flatter the larger team
    found = measure(Path(sys.argv[2]), int(sys.argv[3]))
    kilobytes = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    print(json.dumps(found | {"MB": int(kilobytes[1]) / 1000}))
