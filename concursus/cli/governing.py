"""`govern`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from concursus.cli.console import result, say, stdout_reserved
from concursus.cli.outcome import conclude, selection
from concursus.cli.running import Input, Inputs
from concursus.cli.stores import Place, Vault
from concursus.cli.target import Stack, Target, takes_team
from concursus.errors import InvalidInput
from concursus.views.text import as_json, first_line

if TYPE_CHECKING:
    from concursus.compiler.plan import ProvisioningPlan
    from concursus.compiler.refs import AgentRef
    from concursus.governor import GovernorEvent
    from concursus.governor.result import GovernorResult
    from concursus.state.store import StateStore


Local = Annotated[bool, Option("--local", help="The agents run here.")]
Execute = Annotated[bool, Option("--execute", help="The agents are called live.")]
MinAutonomy = Annotated[str | None, Option(help="The trust that a side effect needs, L0 to L3. Default: L1.")]


class Narrator:
    def emit(self, event: "GovernorEvent") -> None:
        if event.kind == "episode_started":
            say(f"round {event.round}: run {event.episodes[-1]}")
        elif event.kind == "decision" and not event.terminated_by:
            say(f"replanning: {first_line(event.detail)}")


@takes_team
def govern(
    target: Target,
    goal: Annotated[str | None, Option(help="What the team is for. Default: its description.")] = None,
    inputs: Inputs = None,
    input: Input = None,
    local: Local = False,
    execute: Execute = False,
    run_id: Annotated[str | None, Option(help="Names the loop. If it exists, it goes on.")] = None,
    max_rounds: Annotated[int | None, Option(help="Default: 8.")] = None,
    min_autonomy: MinAutonomy = None,
    scope: Annotated[str | None, Option(help="ORG/PORTFOLIO/PROGRAM/TASK, for the cockpit.")] = None,
    stack: Stack = None,
    vault: Vault = None,
) -> None:
    """Run the team in rounds, and replan after a failure, low confidence or a contradiction.

    Example: concursus govern examples/review --local --input document=@notes.txt
    """
    from concursus.cli.values import read_inputs
    from concursus.governor.loop import GovernorLoop
    from concursus.state.log import new_run_id
    from concursus.views.run import Progress

    plan, place, loop_id = target.compile(), Place(vault=vault), run_id or new_run_id()
    options = governed(plan, place.store, local, execute, stack, min_autonomy)
    given = read_inputs(plan, inputs, input or ())
    loop = GovernorLoop(
        goal or plan.settings.description or plan.name, plan, max_rounds, scope=scope, **options
    )
    conclude_loop(lambda: loop.run(given, loop_id=loop_id, listener=Progress(say)), loop_id, place)


def governed(
    plan: "ProvisioningPlan",
    store: "StateStore",
    local: bool,
    execute: bool,
    stack: str | None,
    grade: str | None,
) -> dict[str, Any]:
    """A loop's options. The commands always use the trust ladder."""
    from concursus.governor.trust import TrustLadderScheduler

    if local == execute or (local and stack):
        raise InvalidInput(
            "choose --local or --execute [--stack]; for the cloud, set `governor:` in team.yaml"
        )
    grade = grade or (plan.settings.governor.min_autonomy if plan.settings.governor else "L1")
    ladder, mode = TrustLadderScheduler(min_autonomy=grade.upper()), "local" if local else "live"
    return {
        "scheduler": ladder,
        "state_store": store,
        "sink": Narrator(),
        "backend": "python",
        "mode": mode,
        "stack": stack,
    }


def resume_loop(place: Place, loop_id: str, select: str | None = None) -> None:
    from concursus.governor.cloud import resume_in_cloud
    from concursus.governor.loop import GovernorLoop
    from concursus.views.run import Progress

    ref = selection(place.view(loop_id).plan, select) if select else None
    if place.deployment:
        resume_in_cloud(place.deployment, loop_id)
        follow_in_cloud(place, loop_id, ref)
        return
    loop = GovernorLoop.of_loop(loop_id, place.store, sink=Narrator(), backend="python")
    conclude_loop(lambda: loop.resume(loop_id, Progress(say)), loop_id, place, ref)


def follow_in_cloud(place: Place, loop_id: str, ref: "AgentRef | None") -> None:
    from concursus.governor.cloud import follow_loop
    from concursus.views.run import Progress

    conclude_loop(lambda: follow_loop(place.store, loop_id, Progress(say), Narrator()), loop_id, place, ref)


def conclude_loop(
    drive: "Callable[[], GovernorResult]", loop_id: str, place: Place, ref: "AgentRef | None" = None
) -> None:
    try:
        with stdout_reserved():
            ended = drive()
    except KeyboardInterrupt:
        state = "goes on in the cloud; follow it" if place.stack else "was interrupted; go on"
        say(f"loop {loop_id} {state} with: {place.command('resume', loop_id)}")
        raise Exit(130) from None
    if ref is None:
        result(as_json(ended.to_dict()))
    elif ended.done:
        conclude(lambda: ended.outputs, loop_id, place, ref)
    say(f"loop {loop_id} ended: {ended.terminated_by}")
    for node, why in ended.state.troubles.items():
        say(f"  {node}: {first_line(why)}")
    if not ended.done:
        say(f"see what it needs with: {place.command('cockpit')}")
        raise Exit(3 if ended.terminated_by in ("paused", "unmatched_stall") else 1)
