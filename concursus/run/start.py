"""Opens a run: creates its log, or goes on with the one that has its id."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from concursus.compiler.plan import ProvisioningPlan
from concursus.errors import InvalidInput
from concursus.invoke.sessions import new_session_id
from concursus.jsonvalue import Json, canonical
from concursus.run.durations import recall
from concursus.run.reuse import Seeding
from concursus.state.events import STUB, Binding, Created, Mode, Seed
from concursus.state.home import JOURNAL
from concursus.state.log import RunLog
from concursus.state.view import RunView


@dataclass(frozen=True)
class Start:
    """What a run is asked to do."""

    plan: ProvisioningPlan
    inputs: Mapping[str, Json]
    mode: Mode
    bindings: dict[str, Binding] = field(default_factory=dict)
    memory_id: str | None = None
    held: Collection[str] | None = None
    seeding: Seeding = field(default_factory=Seeding)
    labels: dict[str, str] = field(default_factory=dict)
    artifacts: str | None = None

    def create(self, log: RunLog) -> bool:
        """False if the run exists."""
        if log.run_id.startswith(JOURNAL):
            raise InvalidInput(f"ids that start with {JOURNAL} are reserved; use another")
        seeds = self.seeding.seeds
        created = Created(
            time.time(),
            log.run_id,
            new_session_id(),
            self.mode,
            log.pack_plan(self.plan),
            log.pack(self.inputs),
            self.bindings,
            str(self.plan.root) if self.plan.root else None,
            self.memory_id,
            held=tuple(sorted(self.held or ())),
            doubted=tuple(sorted(self.seeding.doubted)),
            seeds=log.pack({address: seed.to_dict() for address, seed in seeds.items()}) if seeds else None,
            durations=log.pack(known) if (known := recall(log.store, self.plan)) else None,
            labels=self.labels,
            artifacts=self.artifacts,
        )
        return log.append(created)

    def existing(self, log: RunLog) -> RunView:
        """The run that has this id, provided that it was asked to do the same."""
        view = RunView(log, self.plan)
        stubs = _stubs(self.seeding.seeds)
        differs = {
            "another plan": not log.is_plan(view.created.plan, self.plan),
            "other inputs": canonical(view.values.run_inputs) != canonical(self.inputs),
            "other stubs": stubs and canonical(stubs) != canonical(_stubs(view.seeds)),
        }
        if what := [name for name, found in differs.items() if found]:
            raise InvalidInput(
                f"run {log.run_id} was started with {' and '.join(what)}; "
                f"start a new run, with --reuse {log.run_id} to keep the results that still hold"
            )
        view.refresh()
        return view


def _stubs(seeds: Mapping[str, Seed]) -> Json:
    return {address: seed.to_dict() for address, seed in seeds.items() if seed.origin == STUB}
