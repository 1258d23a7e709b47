"""The next plan, while it is being changed. Each change costs only the nodes that it touches."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from concursus.compiler.gate import misfit
from concursus.compiler.plan import PlanEntry, ProvisioningPlan, Wire
from concursus.compiler.refs import AgentRef
from concursus.compiler.shapes import inlined
from concursus.team.dag import AgentDAG, descendants


class Draft:
    def __init__(self, plan: ProvisioningPlan) -> None:
        self._base, self.entries, self._wiring = plan, dict(plan.entries), dict(plan.wiring)
        self._consumers = defaultdict(set, {node: set(names) for node, names in plan.consumers.items()})

    def plan(self) -> ProvisioningPlan:
        producers = {n: set(e.after) for n, e in self.entries.items() if "/" not in n and not e.standby}
        order = tuple(AgentDAG.model_construct(producers=producers).topological_sort())
        return self._base.changed(order=order, entries=self.entries, wiring=self._wiring)

    def tell(self, feedback: Mapping[str, str]) -> None:
        """These nodes, and their members, are told this. No other is told anything."""
        for node, entry in self.entries.items():
            if entry.feedback != (told := feedback.get(node.partition("/")[0])):
                self.entries[node] = entry.changed(feedback=told)

    def add_beside(self, node: str, spare: str) -> None:
        """A standby agent joins the team, fed as `node` is."""
        entry, own = self.entries[node], self.entries[spare]
        flow = {key: getattr(entry, key) for key in ("after", "when", "for_each", "repeat")}
        self.entries[spare] = own.changed(**flow, standby=False, approval=entry.approval or own.approval)
        self._wiring[spare] = self._wiring[node]
        for producer in entry.after:
            self._consumers[producer].add(spare)

    def replace(self, node: str, by: str) -> None:
        """`node` goes on standby, and its consumers are fed by another node of the plan."""

        def source(text: str) -> str:
            ref = AgentRef.parse(text)
            return str(AgentRef(by, ref.path)) if ref.producer == node else text

        for consumer in self._consumers.pop(node, ()):
            entry = self.entries[consumer]
            when = tuple(test.changed(producer=by) if test.producer == node else test for test in entry.when)
            self.entries[consumer] = entry.changed(
                after=tuple(sorted({*entry.after, by} - {node})), when=when
            )
            self._wiring[consumer] = tuple(
                Wire(source=source(w.source), to=w.to, fallbacks=tuple(map(source, w.fallbacks)))
                for w in self._wiring[consumer]
            )
            self._consumers[by].add(consumer)
        self.bench(node)

    def bench(self, node: str) -> None:
        for producer in self.entries[node].after:
            self._consumers[producer].discard(node)
        self.entries[node] = self.entries[node].changed(standby=True, after=(), when=())
        del self._wiring[node]


def without(plan: ProvisioningPlan, nodes: Collection[str]) -> ProvisioningPlan:
    """These nodes, and all that follow them, go on standby."""
    if not nodes:
        return plan
    draft = Draft(plan)
    for node in {*nodes, *descendants(plan.consumers, nodes)}:
        draft.bench(node)
    return draft.plan()


def can_stand_in(spare: PlanEntry, entry: PlanEntry) -> bool:
    """It takes all that the entry takes, needs no more, and gives all that it gives."""
    takes, gives, given = spare.contract.inputs, spare.contract.outputs, entry.contract.inputs
    takes_all = all(n in takes and not misfit(inlined(f), inlined(takes[n])) for n, f in given.items())
    needs_no_more = all(n in given and given[n].required for n in takes if takes[n].required)
    gives_all = all(
        n in gives
        and gives[n].always_present >= f.always_present
        and not misfit(inlined(gives[n]), inlined(f))
        for n, f in entry.contract.outputs.items()
    )
    return takes_all and needs_no_more and gives_all
