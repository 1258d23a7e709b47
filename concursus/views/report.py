"""A run's report: its plan's page, with what happened."""

from collections import defaultdict
from collections.abc import Iterable

from concursus.heap import building
from concursus.jsonvalue import Json
from concursus.state.events import Claimed, Emitted, Ended, Event
from concursus.state.view import RunView
from concursus.state.work import Work
from concursus.views.critical import critical_path
from concursus.views.html import page, plan_data

#: Characters for the values of all nodes together, and the least and the most for one value.
_BUDGET, _LEAST, _MOST = 8_000_000, 400, 20_000


@building()
def report_page(view: RunView) -> str:
    return page(f"{view.plan.name}: run {view.log.run_id}", plan_data(view.plan) | {"run": report_data(view)})


def report_data(view: RunView) -> dict[str, Json]:
    summary = view.summary()
    tries, told = _tries(view.log.read(0, view.state.seq), view.created.at)
    room = min(max(_BUDGET // (2 * len(view.state.work) or 1), _LEAST), _MOST)
    work = [
        summary["nodes"][one.address]
        | {"address": one.address, "node": one.node, "call": one.layer == "call", "tries": tries[one.address]}
        | {"events": clipped(told[one.address], room), **_values(view, one, room)}
        for one in view.state.work.values()
    ]
    critical = [one.address for one in critical_path(view.state)]
    return {key: value for key, value in summary.items() if key != "nodes"} | {
        "work": work,
        "critical": critical,
    }


def _tries(events: Iterable[Event], began: float) -> tuple[dict[str, list[Json]], dict[str, list[Json]]]:
    """Each address's tries, in seconds from the run's start, and what its agent emitted."""
    tries: dict[str, list[Json]] = defaultdict(list)
    told: dict[str, list[Json]] = defaultdict(list)
    for event in events:
        if isinstance(event, Claimed):
            tries[event.address].append({"start": round(event.at - began, 4), "outcome": "running"})
        elif isinstance(event, Ended) and event.takes == "ended" and tries[event.address]:
            ended = {"outcome": event.outcome, "error": event.error, "tokens": event.tokens}
            tries[event.address][-1] |= ended | {"end": round(event.at - began, 4)}
        elif isinstance(event, Emitted):
            told[event.address] += event.events
    return tries, told


def _values(view: RunView, work: Work, room: int) -> dict[str, Json]:
    inputs = None
    if not (work.unmet or work.status == "skipped"):
        given = view.values.inputs(work)
        inputs = {name: given[name] for name in work.entry.contract.inputs if name in given}
    return {"inputs": clipped(inputs, room), "output": clipped(view.values.output(work), room)}


def clipped(value: Json, room: int) -> Json:
    """About `room` characters of a value, at a cost that does not depend on its size."""
    if isinstance(value, str):
        return value if len(value) <= room else f"{value[:room]}… ({len(value):,} characters)"
    if type(value) is int and abs(value) >= 2**53:  # a browser would round it
        return str(value)
    if not isinstance(value, dict | list):
        return value
    count = min(len(value), max(room // 40, 1))
    share, rest = max(room // (count or 1), 40), f"… {len(value) - count:,} more"
    if isinstance(value, list):
        return [*(clipped(item, share) for item in value[:count]), *[rest] * (count < len(value))]
    kept = {key[:200]: clipped(value[key], share) for key, _ in zip(value, range(count), strict=False)}
    return kept | ({"…": rest} if count < len(value) else {})
