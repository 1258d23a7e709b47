"""A team's shape alone: names and edges."""

import heapq
import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from concursus.errors import InvalidInput, suggest
from concursus.team.model import NAME, Name


class Cycle(InvalidInput):
    """`path` starts and ends with the same node, each a producer of the next."""

    def __init__(self, path: list[str]) -> None:
        self.path = path
        super().__init__(f"these agents wait for each other: {' -> '.join(path)}; remove one of the edges")


class AgentDAG(BaseModel):
    """Edges given here only order agents. Data moves along a manifest's `depends_on`."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    producers: dict[Name, set[Name]] = Field(default_factory=dict)

    @classmethod
    def parse(cls, texts: Iterable[str]) -> Self:
        """Read chains such as `a->b->c, a->d`."""
        dag = cls()
        for chain in filter(str.strip, re.split(r"[,;\n]", ",".join(texts))):
            names = [name.strip() for name in re.split("->|→", chain)]
            for name in names:
                dag.add_node(name)
            for producer, consumer in pairwise(names):
                dag.add_edge(producer, consumer)
        return dag

    @property
    def nodes(self) -> list[str]:
        return sorted(self.producers)

    @property
    def edges(self) -> list[tuple[str, str]]:
        return sorted((producer, node) for node, before in self.producers.items() for producer in before)

    def add_node(self, name: str) -> Self:
        if not re.fullmatch(NAME, name):
            raise InvalidInput(f"'{name}' is not an agent's name; use letters, digits, - and _, as in 'a->b'")
        self.producers.setdefault(name, set())
        return self

    def add_edge(self, producer: str, consumer: str) -> Self:
        for name in (producer, consumer):
            if name not in self.producers:
                raise InvalidInput(f"'{name}' is not a node; add it first, or {suggest(name, self.nodes)}")
        self.producers[consumer].add(producer)
        return self

    def validate(self) -> Self:  # type: ignore[override]
        self.topological_sort()
        return self

    def topological_sort(self) -> list[str]:
        """Producers first, and otherwise by name, so the order never depends on how the DAG was built."""
        sorter = TopologicalSorter({node: sorted(self.producers[node]) for node in self.nodes})
        try:
            sorter.prepare()
        except CycleError as error:
            raise Cycle(error.args[1]) from None
        order: list[str] = []
        ready: list[str] = []
        while sorter.is_active():
            for node in sorter.get_ready():
                heapq.heappush(ready, node)
            order.append(heapq.heappop(ready))
            sorter.done(order[-1])
        return order


def descendants(consumers: Mapping[str, Iterable[str]], nodes: Iterable[str]) -> set[str]:
    found, edge = set[str](), list(nodes)
    while edge:
        new = set(consumers.get(edge.pop(), ())) - found
        found |= new
        edge += new
    return found
