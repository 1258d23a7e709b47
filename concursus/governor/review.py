"""What is wrong with an episode's work."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from concursus.compiler.plan import PlanEntry, ProvisioningPlan
from concursus.errors import shorten
from concursus.governor.state import Finding
from concursus.jsonvalue import Json, canonical
from concursus.state.view import RunView
from concursus.state.work import Work
from concursus.team.dag import descendants

#: How many of those who contradict a node are recorded with it.
_OPPONENTS = 20


def review(view: RunView, threshold: float) -> list[Finding]:
    """At most one finding for each node."""
    found: dict[str, Finding] = {}
    for finding in (*_failures(view), *_contradictions(view), *_doubts(view, threshold)):
        found.setdefault(finding.node, finding)
    return list(found.values())


def root_causes(plan: ProvisioningPlan, findings: list[Finding]) -> list[Finding]:
    """What lies below a faulty node may mend itself once that is mended."""
    below = descendants(plan.consumers, {finding.node for finding in findings})
    return [finding for finding in findings if finding.node not in below]


def _failures(view: RunView) -> Iterator[Finding]:
    for work in view.state.nodes:
        if work.status == "failed":
            detail = shorten(cause(work).error or "it failed", 1000)
            items = _items(work, lambda item: item.status != "succeeded")
            yield Finding(node=work.node, kind="failed", detail=detail, items=items)


def _items(work: Work, is_faulty: Callable[[Work], bool]) -> tuple[str, ...]:
    every = (work.children or ()) if work.layer == "each" else ()
    faulty = tuple(item.address for item in every if is_faulty(item))
    return faulty if len(faulty) < len(every) else ()


def cause(work: Work) -> Work:
    """The innermost work whose failure failed this."""
    return next((cause(child) for child in work.children or () if child.status == "failed"), work)


def _doubts(view: RunView, threshold: float) -> Iterator[Finding]:
    def confidence(work: Work) -> float:
        given: Json = view.values.output(work).get("confidence") if work.output else None
        numbers: list[Json] = [
            n for n in (given if isinstance(given, list) else [given]) if type(n) in (int, float)
        ]
        return float(min(numbers, default=threshold))

    for work in view.state.nodes:
        if "confidence" in work.entry.contract.outputs and (lowest := confidence(work)) < threshold:
            detail = f"its confidence was {lowest:g}, and {threshold:g} is needed"
            items = _items(work, lambda item: confidence(item) < threshold)
            yield Finding(node=work.node, kind="unsure", detail=detail, confidence=lowest, items=items)


def _verdicts(entry: PlanEntry, output: Json) -> dict[str, Json]:
    """Only a boolean or one of an enum can contradict another. Prose merely differs."""
    closed = (n for n, f in entry.contract.outputs.items() if "enum" in f or f.get("type") == "boolean")
    return {name: output[name] for name in closed if name in output}


def _contradictions(view: RunView) -> Iterator[Finding]:
    """Agents that share a capability and were given the same inputs. A majority stands."""
    groups: dict[object, dict[str, list[str]]] = defaultdict(dict)
    for work in view.state.nodes:
        able = work.output and work.entry.capabilities
        if able and (said := _verdicts(work.entry, view.values.output(work))):
            question = canonical(view.values.inputs(work)), tuple(sorted(said))
            for capability in work.entry.capabilities:
                groups[capability, question].setdefault(canonical(said), []).append(work.node)
    for sides in groups.values():
        members = [node for nodes in sides.values() for node in nodes]
        # One that comes after another is a second look, and may differ.
        if len(sides) > 1 and descendants(view.plan.consumers, members).isdisjoint(members):
            yield from _outvoted(sides, len(members))


def _outvoted(sides: dict[str, list[str]], voters: int) -> Iterator[Finding]:
    """`sides` has those who gave each verdict."""
    majority = next((nodes for nodes in sides.values() if 2 * len(nodes) > voters), None)
    for own, nodes in sides.items():
        if nodes is majority:
            continue
        against = {verdict: names[:_OPPONENTS] for verdict, names in sides.items() if verdict != own}
        objections = " and ".join(f"{', '.join(names)} said {verdict}" for verdict, names in against.items())
        detail = shorten(f"it said {own}, but {objections}", 1000)
        others = majority or [name for names in against.values() for name in names]
        for node in nodes:
            yield Finding(node=node, kind="contradicted", detail=detail, others=tuple(others[:_OPPONENTS]))
