"""A loop's state. It is written to the state store after every step."""

from pathlib import Path
from typing import Literal, Self

from concursus.compiler.plan import ProvisioningPlan
from concursus.jsonvalue import Json, digest
from concursus.state.events import Mode, Payload
from concursus.state.journal import Journal
from concursus.state.log import RunLog
from concursus.state.store import StateStore
from concursus.state.view import RunView, creation
from concursus.team.governor import GovernorSettings
from concursus.team.model import Frozen

StepName = Literal["plan", "route", "execute", "collect", "decide"]
Ending = Literal[
    "frontier_exhaust", "no_progress", "unmatched_stall", "round_cap", "step_cap", "paused", "aborted"
]


class Finding(Frozen):
    """Something wrong with a node's work in one episode. `others` are those that contradict it."""

    node: str
    kind: Literal["failed", "unsure", "contradicted"]
    detail: str
    confidence: float | None = None
    others: tuple[str, ...] = ()
    #: Of a `for_each` whose other items are sound: the addresses of those that are not.
    items: tuple[str, ...] = ()


class GovernorState(Frozen):
    loop_id: str
    goal: str
    settings: GovernorSettings
    mode: Mode
    stack: str | None = None
    root: str | None = None
    scope: str | None = None
    trusting: bool = False
    #: In the cloud: the deployment as it was when the loop began, and how the loop was asked for.
    cloud: Payload | None = None
    #: The hash of the first plan and of its inputs.
    origin: str
    started_at: float

    #: The step to take, or None once it has ended.
    next: StepName | None = "plan"
    terminated_by: Ending | None = None
    round: int = 1
    plan: Payload
    inputs: Payload
    episodes: tuple[str, ...] = ()
    #: Whether a person asked for the current episode to be tried again.
    reopened: bool = False
    #: An episode that was paused, but finished all the same. The pause held up the next round.
    paused_after: str | None = None
    steps: int = 0
    #: How much of the current episode's log has been counted.
    counted: int = 0

    #: For this round: nodes to run though they have a result, work that waits, and nodes with no agent.
    force: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    unmatched: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    #: What needs a person, and why.
    escalated: dict[str, str] = {}  # noqa: RUF012

    #: The finding that each node was last retried for.
    retried: dict[str, Finding] = {}  # noqa: RUF012
    replaced: dict[str, str] = {}  # noqa: RUF012
    #: The addresses of side effects that have been sent, and of rejected work. Only a person runs them again.
    sent: tuple[str, ...] = ()
    trail: tuple[str, ...] = ()

    @property
    def episode(self) -> str:
        """The first round's run has the loop's own id."""
        stem = self.loop_id if len(self.loop_id) < 59 else f"{self.loop_id[:49]}-{digest(self.loop_id)[:8]}"
        return self.loop_id if self.round == 1 else f"{stem}-r{self.round}"

    @property
    def is_over(self) -> bool:
        """Nothing that a person does can take it further."""
        return self.terminated_by in ("frontier_exhaust", "aborted")

    @property
    def troubles(self) -> dict[str, str]:
        """Each node that is escalated or unmatched, and why."""
        return self.escalated | dict.fromkeys(self.unmatched, "it has no standing agent")

    def reopening(self, step: StepName, **changes: object) -> Self:
        return self.then(step, terminated_by=None, escalated={}, **changes)

    def then(self, step: StepName | None, *said: str, **changes: object) -> Self:
        trail = (*self.trail, *(f"round {self.round}: {text.splitlines()[0]}" for text in said))
        return self.model_copy(update={"next": step, "trail": trail, **changes})


class Loops:
    """The governed loops of a store."""

    def __init__(self, store: StateStore) -> None:
        self.store, self._index = store, Journal(store, "loops")
        # A large plan or log is costly to read, and every step needs them.
        self._plans: dict[tuple[str, str | None], ProvisioningPlan] = {}
        self._view: RunView | None = None

    def ids(self) -> list[str]:
        """Oldest first."""
        return self._index.values()

    def register(self, loop_id: str) -> None:
        self._index.add(loop_id, loop_id)

    def journal(self, loop_id: str) -> Journal:
        return Journal(self.store, f"loop-{loop_id}")

    def states(self) -> list[GovernorState]:
        return list(filter(None, map(self.get, self.ids())))

    def get(self, loop_id: str) -> GovernorState | None:
        return read_state(self.journal(loop_id))

    def latest_episode(self, loop_id: str) -> str:
        if (state := self.get(loop_id)) is None:
            return loop_id
        return state.episode if self.has_begun(state) or not state.episodes else state.episodes[-1]

    def has_begun(self, state: GovernorState) -> bool:
        """Whether the present round has its run. Someone else's may have that id."""
        created = RunLog(self.store, state.episode).created()
        return created is not None and created.labels.get("loop") == state.loop_id

    def plan(self, state: GovernorState) -> ProvisioningPlan:
        return self._plan(self.unpack(state.plan), state.root)

    def plan_of(self, run_id: str) -> ProvisioningPlan:
        created = creation(RunLog(self.store, run_id))
        return self._plan(self.unpack(created.plan), created.root)

    def _plan(self, stored: Json, root: str | None) -> ProvisioningPlan:
        if (key := (stored.get("hash"), root)) not in self._plans:
            self._plans[key] = ProvisioningPlan.from_dict(stored, Path(root) if root else None)
        return self._plans[key]

    def view(self, run_id: str) -> RunView:
        """An episode, as it is now."""
        if self._view is None or self._view.log.run_id != run_id:
            self._view = RunView(RunLog(self.store, run_id), self.plan_of(run_id))
        self._view.refresh()
        return self._view

    def pack_plan(self, plan: ProvisioningPlan) -> Payload:
        self._plans[plan.hash, str(plan.root) if plan.root else None] = plan
        return self.pack(plan.to_stored())

    def pack(self, value: Json) -> Payload:
        """By hash where the store can, since every step's state refers to it."""
        return self._index.log.pack(value, limit=2000)

    def unpack(self, payload: Payload) -> Json:
        return self._index.log.unpack(payload)


def read_state(journal: Journal) -> GovernorState | None:
    return None if (found := journal.latest()) is None else GovernorState.model_validate(found)
