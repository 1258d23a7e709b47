"""Completes a team backwards: each input that is needed gets a producer that passes the type gate."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Set

from concursus.compiler.refs import AgentRef
from concursus.reasoning.pool import field_key
from concursus.reasoning.proposal import Brief, Candidate, NoPlan
from concursus.reasoning.words import Clause, stems
from concursus.team.dag import descendants
from concursus.team.manifest import AgentManifest

Offer = tuple[str, str]
#: Inputs whose names say nothing of what they hold, so that an output of any name may feed them.
_ANY = frozenset(map(field_key, ("text", "content", "body", "message", "document", "input", "data")))


def declared_producers(manifest: AgentManifest) -> Iterator[tuple[str | None, list[str]]]:
    """For each edge that a manifest declares: the input that it feeds, if any, and its producers."""
    for edge in manifest.spec.depends_on:
        yield edge.to, [AgentRef.parse(source).producer for source in edge.sources]
    for key in manifest.spec.when or ():
        if (
            not key.startswith("$")
            and (first := AgentRef.parse(key).producer) not in manifest.contract.inputs
        ):
            yield None, [first]


class Chain:
    def __init__(self, brief: Brief, barred: Set[str]) -> None:
        self._brief, self._pool, self._barred = brief, brief.pool, barred
        self._goal = set(stems(brief.goal))
        self.picks: dict[str, Clause] = {}
        self._reasons: dict[str, str] = {}
        self._wires: dict[str, str] = {}
        self._consumers: dict[str, set[str]] = defaultdict(set)
        self._fed: set[str] = set()
        #: For each pick, the one before it. And what lies below a node, until the next edge is made.
        self._before: dict[str, str | None] = {}
        self._below: dict[str, set[str]] = {}
        self._todo: deque[str] = deque()
        self._depth = self._depths()
        self._hints: dict[str, float] = {}

    def pick(self, name: str, clause: Clause) -> None:
        self._before.setdefault(name, next(reversed(self.picks), None))
        self.picks.setdefault(name, clause)
        self._add(name, f"serves '{clause.text}'")

    def is_feasible(self, name: str) -> bool:
        """Whether its inputs can be had from the run's, going by the names of fields."""
        return self._brief.inputs is None or name in self._depth

    def complete(self) -> Candidate:
        self._hints = self._spread_hints()
        while self._todo:
            fed = self._keep_declared(name := self._todo.popleft())
            for to in self._pool.profiles[name].ports.inputs:
                if to not in fed and (offer := self._source(name, to)):
                    self._wires[f"{name}.{to}"] = ".".join(offer)
                    self._link(offer[0], name, f"gives {name} its {to}")
        return Candidate(tuple(self._reasons), self._wires, self._reasons)

    def _add(self, name: str, reason: str) -> None:
        if name not in self._reasons:
            self._reasons[name] = reason
            self._todo.append(name)

    def _link(self, producer: str, consumer: str, reason: str) -> None:
        self._consumers[producer].add(consumer)
        self._fed.add(consumer)
        self._below.clear()
        self._add(producer, reason)

    def _keep_declared(self, name: str) -> set[str | None]:
        fed = set()
        for to, producers in declared_producers(self._pool.manifests[name]):
            usable = all(one in self._pool.manifests and one not in self._barred for one in producers)
            supplied = to and self._brief.gives(name, to) and not self.picks.keys() & producers
            # An edge that only orders may guard a side effect, so it is never dropped.
            if to is None or (usable and not supplied):
                fed.add(to)
                for producer in filter(self._pool.manifests.__contains__, producers):
                    self._link(producer, name, f"{name} depends on it")
        return fed

    def _source(self, name: str, to: str) -> Offer | None:
        if offer := next((o for o in self._from_picks(name, to) if self._suits(o, name, to)), None):
            return offer
        if self._brief.gives(name, to) or not self._pool.profiles[name].ports.inputs[to].required:
            return None
        if (offer := self._from_pool(name, to)) or self._brief.inputs is None:
            return offer
        raise NoPlan(f"no agent gives '{to}', which {name} needs; add one, or give it as an input", [to])

    def _suits(self, offer: Offer, name: str, to: str) -> bool:
        return not self._follows(offer[0], name) and self._pool.fits(*offer, name, to)

    def _offers(self, to: str) -> list[Offer]:
        return self._pool.offers.get(field_key(to), [])

    def _earlier(self, name: str) -> Iterator[str]:
        """The agents that the goal asks for before this one, nearest first."""
        pick = self._before.get(name)
        while pick:
            yield pick
            pick = self._before[pick]

    def _outputs(self, names: Iterable[str]) -> Iterator[Offer]:
        return ((name, output) for name in names for output in self._pool.profiles[name].ports.outputs)

    def _is_for(self, offer: Offer, to: str) -> bool:
        return field_key(to) in self._pool.keys_of(offer[1])

    def _from_picks(self, name: str, to: str) -> Iterator[Offer]:
        """Best first: from the agents that the goal asks for before this one, then from later ones."""
        if self._before.get(name) and field_key(to).rpartition(" ")[2] in _ANY:
            yield from self._by_wording(name, to)
        offered = any(producer in self.picks for producer, _ in self._offers(to))
        yield from (o for o in self._outputs(self._earlier(name) if offered else ()) if self._is_for(o, to))
        yield from (o for o in self._offers(to) if o[0] in self.picks and not self._refines(o[0], to))

    def _by_wording(self, name: str, to: str) -> Iterator[Offer]:
        """For an input that could hold anything: the output that its clause names, or that "it" means."""
        clause = self.picks[name]
        if words := (clause.words - _ANY) & self._pool.gives:
            outputs = self._outputs(self._earlier(name))
            yield from (o for o in outputs if words.intersection(stems(o[1])) and not self._is_for(o, to))
        nearest = next((pick for pick in self._earlier(name) if not self._follows(pick, name)), None)
        if not (nearest and clause.follows):
            return
        yield from (offer for offer in self._outputs([nearest]) if self._is_for(offer, to))
        made = self._offered(nearest)
        for producer, output in self._offers(to):  # an agent that converts the one to the other
            needs = set(map(field_key, self._pool.profiles[producer].needs))
            if needs and needs <= made and self._may_add(producer, output):
                yield producer, output
        if len(fitting := [o for o in self._outputs([nearest]) if self._pool.fits(*o, name, to)]) == 1:
            yield from fitting

    def _may_add(self, name: str, output: str) -> bool:
        """Whether it may join though the goal does not ask for it."""
        unwanted = name in self._barred or self._pool.manifests[name].side_effecting
        return not unwanted and not self._refines(name, output) and self.is_feasible(name)

    def _from_pool(self, name: str, to: str) -> Offer | None:
        clause, profiles = self.picks.get(name), self._pool.profiles
        spoken: list[Offer] = []
        if clause and field_key(to) in _ANY:  # as in "translate the summary"
            words = sorted(clause.head - _ANY - {clause.lead})
            spoken = [offer for word in words for offer in self._pool.offers.get(word, ())]
        usable = [offer for offer in [*spoken, *self._offers(to)] if self._may_add(*offer)]
        is_spoken = set(spoken).__contains__
        usable.sort(key=lambda offer: (is_spoken(offer), *self._merit(offer, to)), reverse=True)
        if (best := next((offer for offer in usable if self._suits(offer, name, to)), None)) is None:
            return None
        pointed_at = is_spoken(best) or best[0] in self._reasons or best[0] in self._hints
        if pointed_at or self._brief.inputs is not None:
            return best
        # With nothing to go by, the run supplies what the goal speaks of, or what could come from anywhere.
        if set(stems(to)) & self._goal & _ANY:
            return None
        origin, settled = set(profiles[best[0]].needs), self._brief.experience.standing(best[0]) > 0
        rivals = (offer for offer in usable if set(profiles[offer[0]].needs) != origin)
        return best if settled or not any(self._suits(offer, name, to) for offer in rivals) else None

    def _merit(self, offer: Offer, to: str) -> tuple[float, ...]:
        producer, output = offer
        standing = self._brief.experience.standing(producer)
        return (
            producer in self._reasons,
            round(self._hints.get(producer, 0) * (1 + standing / 3), 6),
            standing,
            output == to,
            not self._pool.manifests[producer].spec.standby,
            -self._depth.get(producer, 0),
        )

    def _refines(self, name: str, field: str) -> bool:
        """It takes what it gives, as a redactor does, so it is no origin of that."""
        return bool(self._pool.keys_of(field) & set(map(field_key, self._pool.profiles[name].needs)))

    def _follows(self, other: str, name: str) -> bool:
        """Whether an edge from `other` to `name` would make a cycle."""
        if other == name or other not in self._fed:
            return other == name
        if name not in self._below:
            self._below[name] = descendants(self._consumers, [name])
        return other in self._below[name]

    def _offered(self, name: str) -> set[str]:
        return {
            key for output in self._pool.profiles[name].ports.outputs for key in self._pool.keys_of(output)
        }

    def _depths(self) -> dict[str, int]:
        """How many steps lie between the run's inputs and each agent that they can reach."""
        if self._brief.inputs is None:
            return {}
        lacking = {
            name: {field_key(need) for need in profile.needs if not self._brief.gives(name, need)}
            for name, profile in self._pool.profiles.items()
            if name not in self._barred
        }
        depth = {name: 0 for name, keys in lacking.items() if not keys}
        queue, seen = deque(depth), set[str]()
        while queue:
            for key in self._offered(name := queue.popleft()) - seen:
                seen.add(key)
                for taker in filter(lacking.get, self._pool.takers.get(key, ())):
                    lacking[taker].discard(key)
                    if not lacking[taker]:
                        depth[taker] = depth[name] + 1
                        queue.append(taker)
        return depth

    def _spread_hints(self) -> dict[str, float]:
        """The goal's other words point at agents, and more faintly at those that these can feed."""
        profiles = [self._pool.profiles[name] for name in self.picks]
        spent = {word for profile in profiles for word, weight in profile.weights.items() if weight > 2}
        words = self._goal - spent - _ANY
        heap = sorted((-score, name) for name, score in self._pool.scores(words).items())
        hints: dict[str, float] = {}
        seen: set[str] = set()
        while heap:
            score, name = heapq.heappop(heap)
            if name not in hints and name not in self.picks:
                hints[name] = -score
                for key in self._offered(name) - seen:
                    seen.add(key)
                    for taker in self._pool.takers.get(key, ()):
                        heapq.heappush(heap, (score * 0.9, taker))
        return hints
