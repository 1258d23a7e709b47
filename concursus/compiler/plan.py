"""The frozen plan: all that lowering and running need to know of a team."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from pydantic_core import from_json, to_json

from concursus.compiler.ports import ports
from concursus.compiler.predicate import Condition
from concursus.compiler.refs import AgentRef
from concursus.errors import ConcursusError
from concursus.heap import building
from concursus.jsonvalue import FrozenDict, Json, digest, freeze
from concursus.team.contract import Contract, ContractField
from concursus.team.flow import Plateau
from concursus.team.model import EMPTY, Frozen, Table, shared
from concursus.team.sections import MAX_TIMEOUT_S, ON_RUNTIME, Monitor, Reach, RuntimeSettings, Value
from concursus.team.teamfile import TeamSettings

PLAN_FORMAT = 1

Layer = Literal["each", "repeat", "team", "call"]


class Wire(Frozen):
    """An edge that carries data into one input. A fallback stands in for sources that were skipped."""

    source: str
    to: str
    fallbacks: tuple[str, ...] = ()

    @cached_property
    def refs(self) -> tuple[AgentRef, ...]:
        return tuple(map(AgentRef.parse, (self.source, *self.fallbacks)))

    @property
    def ref(self) -> AgentRef:
        return self.refs[0]


class Loop(Frozen):
    max: int
    until: tuple[Condition, ...] = ()
    carry: Table[str] = EMPTY
    plateau: Plateau | None = None
    on_max: Literal["succeed", "fail"] = "succeed"


class Hosting(RuntimeSettings):
    """A runtime that the team creates. `source` is relative to the team's folder."""

    kind: Literal["zip", "dockerfile", "image"]
    source: str | None = None
    entry: str | None = None
    container_uri: str | None = None


class PlanEntry(Reach):
    """One node. Its own runtime is `hosting` or `agent_runtime_arn`; `uses` names another node's."""

    description: str = ""
    backend: str = "agentcore"
    protocol: Literal["HTTP", "MCP", "A2A"] = "HTTP"
    hosting: Hosting | None = None
    agent_runtime_arn: str | None = None
    uses: str | None = None
    qualifier: str = "DEFAULT"
    contract: Contract
    request: Value = None
    response: Table[str] = EMPTY
    fail_if: tuple[Condition, ...] = ()
    monitor: Monitor | None = None
    #: ARNs by name, and the names that the caller sends in a header or a query.
    secrets: Table[str] = EMPTY
    sent_secrets: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    timeout_s: float = 300.0
    max_attempts: int = 1
    side_effecting: bool = False
    standby: bool = False
    capabilities: tuple[str, ...] = ()
    trust_seed: str = "L0"
    approval: bool = False
    #: What its first attempt is told.
    feedback: str | None = None
    when: tuple[Condition, ...] = ()
    for_each: str | None = None
    repeat: Loop | None = None
    #: A sub-team's nodes in order, and the edges from them to its outputs.
    members: tuple[str, ...] = ()
    exports: tuple[Wire, ...] = ()

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """Without those at their defaults, since pydantic keeps the name of each that it is given."""
        fields = cls.model_fields
        return cls(**{key: value for key, value in settings.items() if value != fields[key].default})

    @property
    def own_secrets(self) -> dict[str, str]:
        """Those that belong in the agent's environment."""
        return {name: arn for name, arn in self.secrets.items() if name not in self.sent_secrets}

    @property
    def has_runtime(self) -> bool:
        return self.backend in ON_RUNTIME

    @property
    def calls_team_gateway(self) -> bool:
        return self.backend == "gateway" and self.url is None

    @property
    def is_long(self) -> bool:
        """Whether a live call is submitted and polled, since no Lambda could wait for it."""
        return self.timeout_s > MAX_TIMEOUT_S

    @cached_property
    def ports(self) -> Contract:
        """The contract as the rest of the team sees it."""
        return ports(self.contract, self.for_each)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """What the node's work is, from the outside in."""
        innermost: Layer = "team" if self.backend == "team" else "call"
        loops: dict[Layer, object] = {"each": self.for_each, "repeat": self.repeat}
        return (*(layer for layer, declared in loops.items() if declared), innermost)


class ProvisioningPlan(Frozen):
    """Deeply immutable and self-contained.

    `order` lists the team's own nodes. A sub-team's are entries too, under paths such as `review/critic`.
    The hash covers the settings that differ from their defaults, so a later release can add settings
    and still agree with it. It leaves out the agents' code, which may be mended during a run's life.
    """

    name: str
    stage: str | None = None
    #: Counts the revisions that led to this plan.
    plan_version: int = 1
    settings: TeamSettings = shared(TeamSettings)
    order: tuple[str, ...]
    entries: Table[PlanEntry]
    wiring: Table[tuple[Wire, ...]] = EMPTY

    # Where the plan was made and is meant to go. Never hashed or stored.
    root: Path | None = Field(default=None, exclude=True)
    account: str | None = Field(default=None, exclude=True)
    region: str | None = Field(default=None, exclude=True)

    @cached_property
    def hash(self) -> str:
        return self._stored[0]

    @cached_property
    @building()
    def _stored(self) -> tuple[str, bytes]:
        content = {"format": PLAN_FORMAT, **self.model_dump(mode="json", exclude_defaults=True)}
        return (hashed := digest(content)), to_json(content | {"hash": hashed})

    def to_bytes(self) -> bytes:
        """The short form that SSM and the run log hold, as JSON text."""
        return self._stored[1]

    def to_stored(self) -> dict[str, Json]:
        stored: dict[str, Json] = from_json(self.to_bytes())
        return stored

    @cached_property
    def inline(self) -> Mapping[str, Json]:
        """The short form, for logs to share."""
        frozen: Mapping[str, Json] = freeze(self.to_stored())
        return frozen

    def to_dict(self) -> dict[str, Json]:
        """Every setting, and for each hosted entry the request that creates its runtime."""
        from concursus.compiler.request import create_agent_runtime

        data = {"format": PLAN_FORMAT, "hash": self.hash, "account": self.account, "region": self.region}
        whole = self.model_dump(mode="json")
        for name, entry in self.entries.items():
            if entry.hosting:
                whole["entries"][name]["create_agent_runtime"] = create_agent_runtime(name, entry)
        return data | whole

    @classmethod
    def from_dict(cls, data: Mapping[str, Json], root: Path | None = None) -> Self:
        """Read what `to_dict` or `to_stored` gave, and verify its hash."""
        if not isinstance(data, Mapping):
            raise ConcursusError("the plan is damaged: it is not a JSON object; compile it again")
        content = dict(data)
        if (found := content.pop("format", None)) != PLAN_FORMAT:
            raise ConcursusError(
                f"the plan has format {found}, and this Concursus reads {PLAN_FORMAT}; upgrade"
            )
        expected = content.pop("hash", None)
        try:
            content["entries"] = {
                name: {key: value for key, value in entry.items() if key != "create_agent_runtime"}
                for name, entry in content["entries"].items()
            }
            plan = cls.model_validate(content | {"root": root})
        except (ValidationError, KeyError, AttributeError) as error:
            raise ConcursusError(f"the plan is damaged, or was made by a newer Concursus: {error}") from None
        if plan.hash != expected:
            raise ConcursusError("the plan does not match its hash; compile it again rather than edit it")
        return plan

    @cached_property
    def scheduled(self) -> tuple[str, ...]:
        """Every node at every depth, each sub-team before its members."""

        def walk(nodes: tuple[str, ...]) -> Iterator[str]:
            for node in nodes:
                yield node
                yield from walk(members) if (members := self.entries[node].members) else ()

        return tuple(walk(self.order))

    @cached_property
    def called(self) -> tuple[str, ...]:
        """The scheduled nodes that are agents."""
        return tuple(node for node in self.scheduled if self.entries[node].backend != "team")

    @cached_property
    def consumers(self) -> Mapping[str, tuple[str, ...]]:
        found: dict[str, list[str]] = {name: [] for name in self.scheduled}
        for name in self.scheduled:
            for producer in self.entries[name].after:
                found[producer].append(name)
        return FrozenDict({name: tuple(names) for name, names in found.items()})

    @cached_property
    def demands(self) -> Mapping[str, tuple[tuple[str, AgentRef], ...]]:
        """For each producer, the inputs that cannot do without a certain path of its output."""
        found: dict[str, list[tuple[str, AgentRef]]] = {name: [] for name in self.scheduled}
        for consumer in self.scheduled:
            for wire in self.wiring[consumer]:
                if self.entries[consumer].contract.inputs[wire.to].required:
                    for ref in wire.refs:
                        found[sibling(consumer, ref.producer)].append((f"{consumer}.{wire.to}", ref))
        return FrozenDict({name: tuple(wires) for name, wires in found.items()})

    @cached_property
    def open_inputs(self) -> Mapping[str, tuple[tuple[str, ContractField], ...]]:
        """For each node, the inputs that no edge feeds."""
        found = {}
        for node, entry in self.entries.items():
            wired = {wire.to for wire in self.wiring.get(node, ())}
            found[node] = tuple(item for item in entry.ports.inputs.items() if item[0] not in wired)
        return FrozenDict(found)

    @cached_property
    def artifact_hosts(self) -> frozenset[str]:
        """The nodes whose runtimes take or give artifacts."""
        return frozenset(self.host_of(node) for node, e in self.entries.items() if e.contract.has_artifacts)

    @cached_property
    def teams(self) -> Mapping[str, tuple[str, ...]]:
        """The nodes of each team, standby ones too. The outermost team is ""."""
        found = defaultdict(list)
        for node in self.entries:
            found[node.rpartition("/")[0]].append(node)
        return FrozenDict({team: tuple(nodes) for team, nodes in found.items()})

    def host_of(self, node: str) -> str:
        """The node whose runtime answers for this one."""
        return self.entries[node].uses or node

    def source_of(self, hosting: Hosting) -> Path:
        return self.folder(hosting.source)

    def folder(self, source: str | None) -> Path:
        if self.root is None or source is None:
            raise ConcursusError("the plan does not know where its code is; pass root= to from_dict")
        return (self.root / source).resolve()


def sibling(node: str, name: str) -> str:
    """The path of another node of the same team. Wires name their producers without one."""
    return node[: node.rfind("/") + 1] + name


def node_of(address: str) -> str:
    """`review[2]@3/critic` is work of the node `review/critic`."""
    return re.sub(r"\[\d+]|@\d+", "", address)
