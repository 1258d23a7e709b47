"""The director's view of a store: what is going on, and what needs a person. It only reads."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from concursus.errors import InvalidInput
from concursus.governor.review import cause
from concursus.governor.state import GovernorState, Loops
from concursus.governor.triage import Signals
from concursus.jsonvalue import Json
from concursus.state.blobs import StrPath
from concursus.state.derived import open_store, read_run
from concursus.state.events import DamagedLog
from concursus.state.journal import Journal
from concursus.state.store import StateStore
from concursus.state.vault import FileVaultStateStore
from concursus.state.view import RunView
from concursus.state.work import Work

Kind = Literal["failed", "escalated", "unmatched", "stopped"]


@dataclass(frozen=True)
class Item:
    """`id` names a run, a loop or an event. `command` resolves it, once what failed has been mended."""

    kind: Kind
    id: str
    node: str
    reason: str
    command: str


class DirectorCockpit:
    """`options` are those that its commands need to find the same store."""

    def __init__(self, source: StateStore | StrPath, options: tuple[str, ...] | None = None) -> None:
        self._store = store = open_store(source)
        own = ("--vault", str(store.folder)) if isinstance(store, FileVaultStateStore) else ()
        self._options, self._loops = own if options is None else options, Loops(store)
        self._dismissed = Journal(store, "dismissed")

    def exception_queue(self) -> list[Item]:
        """Oldest first."""
        return [item for mark, items in self._troubles() if not self._dismissed.has(mark) for item in items]

    def runs_monitor(self, limit: int = 20) -> list[dict[str, Json]]:
        """The latest runs, newest first."""
        rows = []
        for run_id in reversed(self._store.runs()[-limit:]):
            try:
                view = read_run(self._store, run_id)
                rows.append({k: v for k, v in view.summary().items() if k != "nodes"} | view.created.labels)
            except DamagedLog as damage:
                rows.append({"run_id": run_id, "status": "damaged", "error": str(damage)})
        return rows

    def briefing(self, queue: list[Item] | None = None) -> dict[str, Json]:
        """`queue` saves reading the exception queue again."""
        queue = self.exception_queue() if queue is None else queue
        return {
            "runs": len(self._store.runs()),
            "loops": dict(Counter(state.terminated_by or "under way" for state in self._loops.states())),
            "events": dict(Counter(record["verdict"] for record in Signals(self._store).records())),
            "needs_a_person": dict(Counter(item.kind for item in queue)),
        }

    def mark_of(self, id: str) -> str:
        """Identifies an item's present trouble, so that a dismissal does not hide its next."""
        for mark, items in self._troubles():
            if any(item.id == id for item in items):
                return mark
        raise InvalidInput(f"nothing about {id} needs a person; see `concursus cockpit`")

    def _troubles(self) -> Iterator[tuple[str, list[Item]]]:
        states = self._loops.states()
        episodes = {run_id for state in states for run_id in (*state.episodes, state.episode)}
        for run_id in self._store.runs():
            if run_id not in episodes and not self._store.taken(run_id, "finished#0#succeeded"):
                yield self._guarded(run_id, partial(self._of_run_id, run_id))
        for state in states:
            if not state.is_over:
                yield self._guarded(state.loop_id, partial(self._of_loop, state))
        for record in Signals(self._store).records():
            if record["verdict"] == "escalated":
                id = record["id"]
                yield id, [Item("escalated", id, "", record["reason"], self._command("dismiss", id))]

    def _guarded(self, id: str, read: Callable[[], tuple[str, list[Item]]]) -> tuple[str, list[Item]]:
        try:
            return read()
        except DamagedLog as damage:
            return f"{id}#damaged", [Item("failed", id, "", str(damage), self._command("dismiss", id))]

    def _of_run_id(self, run_id: str) -> tuple[str, list[Item]]:
        return self._of_run(read_run(self._store, run_id))

    def _of_run(self, view: RunView, id: str | None = None) -> tuple[str, list[Item]]:
        run_id, status, items = view.log.run_id, view.status(), []
        id, resume = id or run_id, self._command("resume", id or run_id)
        for work in view.state.work.values() if status != "aborted" else ():
            if work.status not in ("waiting", "failed"):
                continue
            approve = self._command("approve", run_id, work.address)
            if work.status == "waiting":
                # A driver that is at work, or the cloud's, goes on by itself.
                command = approve if self._store.is_locked(run_id) else f"{approve} && {resume}"
                items.append(Item("escalated", id, work.address, work.error or "", command))
            elif cause(work) is work and status != "running" and not _rejected(work):
                command = f"{approve} && {resume}" if work.in_doubt else resume
                items.append(Item("failed", id, work.address, work.error or "", command))
        if status == "failed" and not items and (finished := view.state.finished) and finished.error:
            # Not an agent's failure. A run that was refused before it began cannot be resumed.
            begun = any(work.tries for work in view.state.work.values())
            items.append(
                Item("failed", id, "", finished.error, resume if begun else self._command("dismiss", id))
            )
        if status in ("interrupted", "paused") and not items:
            items.append(Item("stopped", id, "", f"it is {status}", resume))
        return f"{run_id}#{view.state.seq}", items

    def _of_loop(self, state: GovernorState) -> tuple[str, list[Item]]:
        id, begun = state.loop_id, self._store.taken(state.episode, "created")
        view = read_run(self._store, state.episode) if begun else None
        mark, items = self._of_run(view, id) if view else (f"{id}#0", [])
        status = view.status() if view else None
        if status in ("running", "aborted") and not state.next:  # a person has seen to it
            return mark, items
        if state.next and self._store.is_locked(self._loops.journal(id).log.run_id):
            # The governor has the rest in hand.
            return mark, [item for item in items if item.kind == "escalated"]
        items = [replace(item, reason=state.escalated.get(item.node, item.reason)) for item in items]
        dismiss = self._command("dismiss", id)
        doubts = (f for f in state.findings if f.kind != "failed" and f.node in state.escalated)
        items += [Item("escalated", id, finding.node, finding.detail, dismiss) for finding in doubts]
        items += [self._unmatched(state, node) for node in state.unmatched]
        return mark, items or self._halted(state, view)

    def _unmatched(self, state: GovernorState, node: str) -> Item:
        id, reason = state.loop_id, "it has no standing agent"
        if state.mode in ("auto", "live") and state.root:
            deploy = shlex.join(["concursus", "deploy", state.root, "--execute"])
            return Item("unmatched", id, node, reason, f"{deploy} && {self._command('resume', id)}")
        remedy = "give it code or a standby peer"
        return Item("unmatched", id, node, f"{reason}; {remedy}", self._command("dismiss", id))

    def _halted(self, state: GovernorState, view: RunView | None) -> list[Item]:
        """For a loop that stands still, though none of its nodes is the cause."""
        id, ending = state.loop_id, state.terminated_by
        if fault := state.escalated.get("supervisor"):
            return [Item("failed", id, "", fault, self._command("resume", id))]
        if ending == "step_cap":
            return [Item("stopped", id, "", "its max_steps is spent", self._command("dismiss", id))]
        if ending is None or (ending == "paused" and not (view and _was_rejected(view))):
            return [Item("stopped", id, "", f"it is {ending or 'interrupted'}", self._command("resume", id))]
        return []

    def _command(self, *words: str) -> str:
        return shlex.join(["concursus", *words, *self._options])


def dismiss(store: StateStore, id: str, reason: str | None = None) -> None:
    """Take an item off the queue, until something new happens to it."""
    mark = DirectorCockpit(store).mark_of(id)
    Journal(store, "dismissed").add(mark, {"id": id, "reason": reason})


def _was_rejected(view: RunView) -> bool:
    """Then `resume` would only ask again."""
    return view.rest == "failed" and any(_rejected(cause(work)) for work in view.state.nodes)


def _rejected(work: Work) -> bool:
    return (work.error or "").startswith("rejected")
