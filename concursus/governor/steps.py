"""The governor's five steps. Every backend, and the cloud, takes these."""

import time
from collections.abc import Iterable

from concursus.compiler.inputs import check_inputs, input_keys
from concursus.compiler.plan import ProvisioningPlan
from concursus.compiler.revision import next_version
from concursus.errors import ConcursusError, InvalidInput
from concursus.governor.draft import without
from concursus.governor.replan import Replanner, top_node
from concursus.governor.review import review, root_causes
from concursus.governor.routing import Routing
from concursus.governor.runner import Episode, Runner
from concursus.governor.sinks import EventSink, GovernorEvent
from concursus.governor.state import Ending, Finding, GovernorState, Loops, StepName, read_state
from concursus.governor.trust import AgentVersion, Decision, TrustLadderScheduler
from concursus.jsonvalue import Json, digest
from concursus.state.events import Aborted, Claimed, Decided, Ended, Event, Finished, Resumed
from concursus.state.log import RunLog
from concursus.state.store import StateStore
from concursus.state.view import RunView
from concursus.team.dag import descendants
from concursus.team.governor import GRADES, GovernorSettings


class Overtaken(ConcursusError):
    """Another process has moved the loop on."""


class Steps:
    """Each takes the state and gives the next. One that a crash cuts off is safe to take again."""

    def __init__(
        self,
        store: StateStore,
        loop_id: str,
        runner: Runner,
        scheduler: TrustLadderScheduler | None,
        sink: EventSink,
    ) -> None:
        self.loops, self._runner, self._scheduler, self._sink = Loops(store), runner, scheduler, sink
        self._id, self.journal = loop_id, self.loops.journal(loop_id)

    def begin(
        self,
        goal: str,
        plan: ProvisioningPlan,
        inputs: dict[str, Json],
        settings: GovernorSettings,
        **facts: Json,
    ) -> GovernorState:
        """The loop's state, which is made if it has none."""
        if (state := read_state(self.journal)) is None:
            state = GovernorState(
                loop_id=self._id,
                goal=goal,
                settings=settings,
                mode=self._runner.mode,
                root=plan.root and str(plan.root),
                trusting=self._scheduler is not None,
                origin=origin_of(plan, inputs),
                started_at=time.time(),
                plan=self.loops.pack_plan(plan),
                inputs=self.loops.pack(inputs),
                **facts,
            )
            self.loops.register(self._id)
            self._save(state)
        return state

    def reopen(self, state: GovernorState) -> GovernorState:
        """Go on with a loop that stopped short, once a person has done what it needed."""
        if state.next or state.is_over:
            return state
        if state.episode not in state.episodes:
            return self._save(state.reopening("route"))
        if state.terminated_by == "paused" and state.paused_after == state.episode:
            return self._save(state.reopening("decide"))
        if state.terminated_by == "unmatched_stall":
            return self._save(state.reopening("route", round=state.round + 1, force=()))
        return self._save(state.reopening("execute", reopened=True))

    def rouse(self, state: GovernorState) -> GovernorState:
        """Go on with a loop that stopped short, if a person has since moved its episode on."""
        if state.next or state.is_over or not self._moved(state, Decided, Resumed, Aborted):
            return state
        return self._save(state.reopening("execute"))

    def take(self, state: GovernorState) -> GovernorState:
        """Take the next step, and record it. The same state comes back while an episode goes on elsewhere."""
        after: GovernorState = getattr(self, str(state.next))(state)
        return after if after == state else self._save(after)

    def plan(self, state: GovernorState) -> GovernorState:
        """Round one runs the team as it is. Each later one mends what the last found."""
        if state.episode not in state.episodes:
            return state.then("route")
        view, before = self.loops.view(state.episode), self.loops.plan(state)
        reason, aborted = f"round {state.round + 1} took its place", view.state.aborted
        if aborted.reason != reason if aborted else self._moved(state, Decided, Resumed):
            return state.then("execute")  # a person came between the decision and this
        mender = self._mend(state, view)
        flagged = {finding.node for finding in state.findings}
        below = descendants(before.consumers, flagged)
        accepted = {w.node for w in view.state.nodes if w.output} - flagged - below
        # A list that changes may bring an item that has been sent to a new address, so the whole of it waits.
        lists = {address.partition("[")[0] for address in state.sent if top_node(address) in below}
        state = state.then("plan", sent=tuple(sorted({*state.sent, *lists})))
        after = next_version(before, mender.draft.plan(), accepted)
        if not view.state.finished:  # it waits for approvals, which the next round asks for again
            view.log.append(Aborted(time.time(), reason))
            view.log.append(Finished(time.time(), view.state.epoch, "aborted", reason))
        carried = {"force": tuple(mender.force), "retried": mender.retried, "findings": (), "escalated": {}}
        return self._adopt(state, mender, after).then("route", round=state.round + 1, **carried)

    def route(self, state: GovernorState) -> GovernorState:
        plan = self.loops.plan(state)
        routing = Routing(plan, self._runner, self._scheduler)
        mender = self._replanner(state, routing)
        absent = (node for node in plan.order if routing.decide(node) is Decision.UNMATCHED)
        unmatched = tuple(node for node in absent if not mender.stand_in(node, "it has no standing agent"))
        if mender.changes:
            plan = next_version(plan, mender.draft.plan())
            state, routing = self._adopt(state, mender, plan), Routing(plan, self._runner, self._scheduler)
        runnable, most = without(plan, unmatched), state.settings.max_steps
        held = tuple(node for node in runnable.called if routing.decide(node) is Decision.ESCALATE)
        state = state.then("execute", held=held, unmatched=unmatched, counted=0)
        if not runnable.order:
            return self._end(state, "unmatched_stall")
        if most and not state.episodes and len(runnable.called) > most:
            return self._end(state, "step_cap")
        self._tell("episode_started", state)
        return state

    def execute(self, state: GovernorState) -> GovernorState:
        found = RunLog(self.loops.store, state.episode).created()
        if found and found.labels.get("loop") != state.loop_id:
            raise InvalidInput(f"{state.episode} is the id of another run; start the loop under a new id")
        plan = without(self.loops.plan(state), state.unmatched)
        known, scheduled = input_keys(plan), set(plan.order)
        inputs = check_inputs(plan, {k: v for k, v in self.loops.unpack(state.inputs).items() if k in known})
        labels = {"goal": state.goal, "loop": state.loop_id, "round": str(state.round), "scope": state.scope}
        earlier = [run_id for run_id in state.episodes if run_id != state.episode]
        episode = Episode(
            state.episode,
            plan,
            inputs,
            # A side effect is sent again only if its inputs have changed, and then only once it is approved.
            held=[*state.held, *state.sent],
            reuse=earlier[-1] if earlier else None,
            force=[address for address in state.force if top_node(address) in scheduled],
            labels={name: text for name, text in labels.items() if text},
            again=state.reopened,
        )
        step: StepName = "collect" if self._runner.run(episode) else "execute"
        return state.then(step, episodes=(*earlier, state.episode), reopened=False)

    def collect(self, state: GovernorState) -> GovernorState:
        view = self.loops.view(state.episode)
        findings = review(view, state.settings.confidence_threshold) if view.rest != "aborted" else []
        unread = view.state.seq - state.counted
        new = view.log.read(state.counted, unread) if unread > 0 else ()
        if self._scheduler:
            self._scheduler.update_trust(
                self._results(view, new, findings), f"{state.episode}#{state.counted}"
            )
        left = (e.address for e in new if isinstance(e, Ended) and e.sent)
        sent = {*state.sent, *(address for address in left if view.state.work[address].entry.side_effecting)}
        sent |= {e.address for e in new if isinstance(e, Decided) and not e.approved}
        steps = state.steps + sum(isinstance(event, Claimed) for event in new)
        self._tell("episode_ended", state, str(view.rest))
        return state.then(
            "decide", findings=tuple(findings), sent=tuple(sorted(sent)), steps=steps, counted=view.state.seq
        )

    def decide(self, state: GovernorState) -> GovernorState:
        view = self.loops.view(state.episode)
        if view.rest is None:  # a person has moved the episode on meanwhile
            return state.then("execute")
        if view.rest in ("aborted", "paused"):
            return self._end(state, "aborted" if view.rest == "aborted" else "paused")
        if view.state.seq != state.counted:
            return state.then("collect")
        mender, spent = self._mend(state, view), _spent(state)
        if mender.changes and not spent:
            if view.state.paused and state.paused_after != state.episode:
                return self._end(state.then("decide", paused_after=state.episode), "paused")
            self._tell("decision", state, "; ".join(mender.changes))
            return state.then("plan")
        waiting = {w.address: w.error or "" for w in view.state.work.values() if w.status == "waiting"}
        untrusted = (waiting.keys() & state.held) - set(state.sent)
        waiting |= dict.fromkeys(untrusted, f"its trust is below {self._needed}")
        unresolved = {finding.node: finding.detail for finding in root_causes(view.plan, [*state.findings])}
        if (finished := view.state.finished) and finished.status == "failed" and not unresolved:
            unresolved = {"run": finished.error or "it failed"}
        state = state.then("decide", escalated=unresolved | waiting)
        if mender.changes and spent:
            return self._end(state, spent)
        if waiting or unresolved:
            return self._end(state, "paused" if waiting else "no_progress")
        return self._end(state, "unmatched_stall" if state.unmatched else "frontier_exhaust")

    @property
    def _needed(self) -> str:
        return self._scheduler.min_autonomy if self._scheduler else GRADES[0]

    def _results(
        self, view: RunView, events: Iterable[Event], findings: list[Finding]
    ) -> dict[AgentVersion, bool]:
        """For each agent that answered in these events, whether all its work was accepted."""
        routing, results = Routing(view.plan, self._runner, None), dict[AgentVersion, bool]()
        doubted = {finding.node for finding in findings if finding.kind != "failed"}
        calls = (e for e in events if isinstance(e, Ended) and e.takes == "ended" and e.sent)
        for work in (view.state.work[e.address] for e in calls if e.outcome in ("succeeded", "failed")):
            agent = routing.agent(work.node)
            accepted = work.status == "succeeded" and top_node(work.node) not in doubted
            results[agent] = results.get(agent, True) and accepted
        return results

    def _replanner(self, state: GovernorState, routing: Routing) -> Replanner:
        return Replanner(state, self.loops.plan(state), self.loops.unpack(state.inputs), routing.merit)

    def _mend(self, state: GovernorState, view: RunView) -> Replanner:
        mender = self._replanner(state, Routing(self.loops.plan(state), self._runner, self._scheduler))
        mender.mend(root_causes(view.plan, [*state.findings]))
        return mender

    def _adopt(self, state: GovernorState, mender: Replanner, plan: ProvisioningPlan) -> GovernorState:
        packed = {"plan": self.loops.pack_plan(plan), "inputs": self.loops.pack(mender.inputs)}
        return state.then(state.next, *mender.changes, replaced=mender.replaced, **packed)

    def _end(self, state: GovernorState, ending: Ending) -> GovernorState:
        state = state.then(None, ending, terminated_by=ending)
        self._tell("decision", state, ending)
        return state

    def _tell(self, kind: Json, state: GovernorState, detail: str = "") -> None:
        episodes = state.episodes
        if kind == "episode_started" and state.episode not in episodes:
            episodes += (state.episode,)
        self._sink.emit(
            GovernorEvent(kind, state.loop_id, state.round, episodes, detail, state.terminated_by)
        )

    def _moved(self, state: GovernorState, *kinds: type) -> bool:
        return any(isinstance(event, kinds) for event in self.loops.store.read(state.episode, state.counted))

    def _save(self, state: GovernorState) -> GovernorState:
        if not self.journal.replace(state.model_dump(mode="json")):
            raise Overtaken(f"loop {self._id} was moved on by another process; see `concursus cockpit`")
        return state


def _spent(state: GovernorState) -> Ending | None:
    """The bound that allows no further round."""
    if state.round >= state.settings.max_rounds:
        return "round_cap"
    return "step_cap" if state.settings.max_steps and state.steps >= state.settings.max_steps else None


def origin_of(plan: ProvisioningPlan, inputs: Json) -> str:
    return digest([plan.hash, inputs])
