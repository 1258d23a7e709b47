"""A deployed loop, from outside: wake it, and watch it."""

import time

from concursus.governor.result import GovernorResult
from concursus.governor.sinks import EventSink, GovernorEvent
from concursus.governor.state import GovernorState, Loops
from concursus.run import controls
from concursus.run.cloud import summon
from concursus.run.core import Listener
from concursus.run.follow import follow, pauses
from concursus.state.deployment import Deployment
from concursus.state.derived import read_run
from concursus.state.log import RunLog
from concursus.state.store import StateStore
from concursus.state.view import RunView


def resume_in_cloud(deployment: Deployment, loop_id: str) -> None:
    """A loop that is under way is only joined."""
    journal = (loops := Loops(deployment.store)).journal(loop_id)
    if (state := GovernorState.model_validate(stored := journal.latest())).is_over:
        return
    if loops.has_begun(state):
        view = read_run(loops.store, state.episode)
        between_rounds = state.paused_after == state.episode and state.terminated_by in ("paused", None)
        if not between_rounds and (view.state.paused or (view.rest and not state.next)):
            controls.resume(view)
    if not state.next:  # if this loses, the supervisor has reopened it
        # As it was stored, since the stack's Concursus may be older than this one.
        journal.replace(stored | {"next": "execute", "terminated_by": None, "escalated": {}})
    summon(deployment, loops.latest_episode(loop_id))  # the supervisor of any episode walks the loop on


def follow_loop(store: StateStore, loop_id: str, listener: Listener, sink: EventSink) -> GovernorResult:
    """Until the loop ends. Each episode from the present one on is heard in turn."""
    journal, waits = (loops := Loops(store)).journal(loop_id), pauses()
    views: dict[str, RunView] = {}
    first = None
    while True:
        state = GovernorState.model_validate(journal.latest())
        first = max(len(state.episodes), 1) if first is None else first
        for number, run_id in enumerate(state.episodes[first - 1 :], first):
            if run_id not in views:
                views[run_id], waits = RunView(RunLog(store, run_id)), pauses()
                _tell_start(sink, state, number)
            follow(views[run_id], listener)
            first = number
        if not state.next:
            return GovernorResult.of(state, loops)
        time.sleep(next(waits))


def _tell_start(sink: EventSink, state: GovernorState, number: int) -> None:
    before = f"round {number - 1}: "
    if changes := [line.removeprefix(before) for line in state.trail if line.startswith(before)]:
        sink.emit(GovernorEvent("decision", state.loop_id, number - 1, state.episodes, changes[-1]))
    sink.emit(GovernorEvent("episode_started", state.loop_id, number, state.episodes[:number]))
