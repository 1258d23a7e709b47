"""The governor's steps, taken by whichever supervisor finds an episode at rest.

Several may walk one loop at once. Each step is safe to repeat, and the loop's journal takes only the first.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from concursus.compiler.plan import ProvisioningPlan
from concursus.errors import shorten
from concursus.governor.backends import walk
from concursus.governor.runner import Episode
from concursus.governor.sinks import FanOutEventSink
from concursus.governor.state import GovernorState, Loops
from concursus.governor.steps import Overtaken, Steps
from concursus.governor.trust import TrustLadderScheduler
from concursus.invoke.routes import code_identity, route
from concursus.jsonvalue import Json
from concursus.run.reuse import Seeding, seeding
from concursus.run.start import Start
from concursus.state.events import STUB, Binding, Mode, Seed
from concursus.state.view import RunView
from supervisor_lambda.runs import log_of, store, summon
from supervisor_lambda.telemetry import report

_STATUSES = {"frontier_exhaust": "succeeded", "aborted": "aborted"}


@dataclass(frozen=True)
class Facts:
    """What a loop keeps of its start. With them, a redeploy changes none of its episodes."""

    bindings: dict[str, Binding]
    seeds: dict[str, Seed]
    doubted: list[str]
    held: list[str]
    memory_id: str | None
    artifacts: str | None
    labels: dict[str, str]

    @classmethod
    def of(cls, start: Start) -> "Facts":
        seeds, doubted, held = start.seeding.seeds, sorted(start.seeding.doubted), sorted(start.held or ())
        return cls(start.bindings, seeds, doubted, held, start.memory_id, start.artifacts, start.labels)


_STORED = TypeAdapter(Facts)


class CloudRunner:
    """The caller looks after the run `own`."""

    mode: Mode = "cloud"

    def __init__(self, facts: Facts, own: str) -> None:
        self._facts, self._own = facts, own

    def reaches(self, plan: ProvisioningPlan, node: str) -> bool:
        host = plan.host_of(node)
        return route(plan.entries[host], self.mode) != "agentcore" or host in self._facts.bindings

    def code_of(self, plan: ProvisioningPlan) -> Callable[[str], str | None]:
        return code_identity(plan, self.mode, self._facts.bindings)

    def run(self, episode: Episode) -> bool:
        if (log := log_of(episode.run_id)).created() is None:
            self._start(episode).create(log)
        (view := RunView(log)).refresh()
        # Also if it was there: whoever made it may have been killed before it could do this.
        if view.state.seq == 1 and episode.run_id != self._own:
            summon({"run_id": episode.run_id})
        return view.rest is not None

    def _start(self, episode: Episode) -> Start:
        facts, plan = self._facts, episode.plan
        seeded = Seeding(dict(facts.seeds), doubted=set(facts.doubted))
        if episode.reuse:
            seeded = seeding(log_of(episode.run_id), plan, self.code_of(plan), episode.seed_options)
            seeded.seeds |= {address: seed for address, seed in facts.seeds.items() if seed.origin == STUB}
        return Start(
            plan,
            episode.inputs,
            self.mode,
            facts.bindings,
            facts.memory_id,
            held={*episode.held, *facts.held},
            seeding=seeded,
            labels=facts.labels | episode.labels,
            artifacts=facts.artifacts,
        )


def _steps(loop_id: str, facts: Facts, grade: str, own: str) -> Steps:
    ladder = TrustLadderScheduler(min_autonomy=grade, state_store=store())
    return Steps(store(), loop_id, CloudRunner(facts, own), ladder, FanOutEventSink())


def begin(loop_id: str, start: Start) -> bool:
    """Record the loop, and create its first episode. False if another delivery has recorded it."""
    plan, settings, loops = start.plan, start.plan.settings.governor, Loops(store())
    assert settings is not None
    facts, is_new = Facts.of(start), False
    if loops.get(loop_id) is None:
        with suppress(Overtaken):
            steps = _steps(loop_id, facts, settings.min_autonomy, loop_id)
            goal = plan.settings.description or plan.name
            stored = loops.pack(_STORED.dump_python(facts, mode="json"))
            steps.begin(goal, plan, dict(start.inputs), settings, cloud=stored)
            is_new = True
    state = _advance(loop_id, loop_id, _to_first_episode)
    if not state.episodes:  # whoever asked still gets a run, which says why
        why = f"the governor started no round ({state.terminated_by}); mend `governor:` in team.yaml"
        replace(start, labels=start.labels | {"refused": why}).create(log_of(loop_id))
    return is_new


def _to_first_episode(steps: Steps, state: GovernorState) -> GovernorState:
    while state.next and not state.episodes:
        state = steps.take(state)
    return state


def go_on(loop_id: str, own: str) -> None:
    """Until the loop ends, or has an episode at work."""
    _advance(loop_id, own, _onward)


def _onward(steps: Steps, state: GovernorState) -> GovernorState:
    if (state := steps.rouse(state)).next:
        state = walk(steps, state)
        _count(state.loop_id, state.terminated_by)
    return state


def _advance(loop_id: str, own: str, move: Callable[[Steps, GovernorState], GovernorState]) -> GovernorState:
    state = _state(loop_id)
    assert state.cloud is not None
    facts = _STORED.validate_python(Loops(store()).unpack(state.cloud))
    steps = _steps(loop_id, facts, state.settings.min_autonomy, own)
    while True:
        # The loser reads on, since the winner may have looked before the episode came to rest.
        with suppress(Overtaken):
            return move(steps, GovernorState.model_validate(steps.journal.latest()))


def _state(loop_id: str) -> GovernorState:
    return GovernorState.model_validate(Loops(store()).journal(loop_id).latest())


def give_up(loop_id: str, why: str) -> None:
    """End the loop, or it would read as under way for ever."""
    journal = Loops(store()).journal(loop_id)
    ended = {"next": None, "terminated_by": "no_progress", "escalated": {"supervisor": why}}
    while (stored := journal.latest())["next"]:  # not parsed, since that may be what failed
        if journal.replace(stored | ended):
            _count(loop_id, "no_progress")


def _status(ending: str | None) -> str | None:
    return _STATUSES.get(ending, "failed") if ending and ending != "paused" else None


def _count(loop_id: str, ending: str | None) -> None:
    if status := _status(ending):
        report("loop ended", {f"Runs{status.title()}": 1}, loop_id=loop_id, terminated_by=ending)


def final_decision(loop_id: str, episode: str) -> tuple[str, dict[str, Json]] | None:
    """The key and the detail of the loop's end, if it has ended with this episode."""
    state = _state(loop_id)
    if (status := _status(state.terminated_by)) is None or episode not in state.episodes[-1:]:
        return None
    troubles = state.troubles
    return f"{state.terminated_by}#{state.round}#{state.counted}", {
        "status": status,
        "failed": list(troubles)[:20],
        "error": shorten(next(iter(troubles.values())), 2000) if troubles else None,
        "duration_s": round(time.time() - state.started_at, 3),
        "terminated_by": state.terminated_by,
        "episodes": list(state.episodes),
    }
