"""One run's log in a store."""

import asyncio
import hashlib
import json
import secrets
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from concursus.compiler.plan import ProvisioningPlan
from concursus.errors import ConcursusError
from concursus.jsonvalue import Json, dumps
from concursus.state.blobs import BlobStore, unpack
from concursus.state.events import LOG_FORMAT, Created, DamagedLog, Event, Payload
from concursus.state.home import checked_run_id
from concursus.state.store import StateStore

# Five payloads fit a DynamoDB item, and one fits a Memory event.
INLINE_BYTES = 64_000


def new_run_id() -> str:
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(4)


class RunLog:
    def __init__(self, store: StateStore, run_id: str) -> None:
        self.store, self.run_id = store, checked_run_id(run_id)
        self._stored: set[str] = set()
        self._syncs = 0
        self._blob = lru_cache(maxsize=2)(self._load)

    def append(self, event: Event) -> bool:
        return self.store.append(self.run_id, event)

    def read(self, after: int = 0, limit: int | None = None) -> Sequence[Event]:
        return self.store.read(self.run_id, after, limit)

    async def synced(self) -> None:
        """Return once all that was appended before this call is on the disk."""
        if self.store.buffers:
            # Yield first, so that all who append in this turn of the loop share one sync.
            before = self._syncs
            await asyncio.sleep(0)
            if self._syncs == before:
                self.store.flush()
                self._syncs += 1

    def pack(self, value: Json, limit: int = INLINE_BYTES) -> Payload:
        if self.store.blobs is None or len(data := dumps(value)) <= limit:
            return Payload(value)
        return self._put(self.store.blobs, data)

    def pack_plan(self, plan: ProvisioningPlan) -> Payload:
        if self.store.blobs is None:
            return Payload(plan.inline)
        if len(plan.to_bytes()) <= INLINE_BYTES:
            return Payload(plan.to_stored())  # plain containers encode several times as fast as frozen ones
        return self._put(self.store.blobs, plan.to_bytes())

    def is_plan(self, payload: Payload, plan: ProvisioningPlan) -> bool:
        """The same bytes need no parsing. Others may yet be the same plan, with its keys in another order."""
        same_bytes = payload.sha256 == hashlib.sha256(plan.to_bytes()).hexdigest()
        return same_bytes or self.unpack(payload)["hash"] == plan.hash

    def _put(self, blobs: BlobStore, data: bytes) -> Payload:
        # Many items of a `for_each` may share one large input.
        if (sha256 := hashlib.sha256(data).hexdigest()) not in self._stored:
            self._stored.add(blobs.put(data))
        return Payload(sha256=sha256)

    def unpack(self, payload: Payload) -> Json:
        """The value may be shared with other readers, so it must not be changed."""
        return payload.value if payload.sha256 is None else self._blob(payload.sha256)

    def _load(self, sha256: str) -> Json:
        return unpack(Payload(sha256=sha256), self.store.blobs)

    def created(self) -> Created | None:
        """The first event, or None if there is no such run."""
        for event in self.read(0, 1):
            if not isinstance(event, Created):
                raise DamagedLog(f"the log of run {self.run_id} has lost its beginning")
            if event.format > LOG_FORMAT:
                raise ConcursusError(f"run {self.run_id} was written by a newer Concursus; upgrade")
            return event
        return None

    def plan(self, created: Created) -> ProvisioningPlan:
        root = Path(created.root) if created.root else None
        if created.plan.sha256 and self.store.blobs:
            return parsed_plan(self.store.blobs.get(created.plan.sha256), root)
        return ProvisioningPlan.from_dict(self.unpack(created.plan), root)


@lru_cache(maxsize=2)
def parsed_plan(data: bytes, root: Path | None) -> ProvisioningPlan:
    """Runs of one team share their plan, and a large one costs more to read than a run's events."""
    return ProvisioningPlan.from_dict(json.loads(data), root)
