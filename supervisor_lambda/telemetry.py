"""Logs as one JSON object a line. A line that carries metrics is in CloudWatch's embedded metric format."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime
from functools import cache

from concursus.compiler.plan import node_of
from concursus.jsonvalue import Json
from concursus.state.events import Created, Ended, Event, Finished
from concursus.state.log import RunLog

NAMESPACE = "Concursus"

_TOLD = ("status", "outcome", "error", "reason", "duration_s", "tokens", "try_")
_CALLS = {
    "succeeded": "CallsSucceeded",
    "failed": "CallsFailed",
    "refused": "CallsRefused",
    "lost": "CallsLost",
}

logger = logging.getLogger("supervisor_lambda")
# An environment serves one invocation at a time, and its threads would not inherit a context variable.
_subject: dict[str, Json] = {}


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trace = re.search(r"Root=([\w-]+)", os.environ.get("_X_AMZN_TRACE_ID", ""))
        line = {
            "timestamp": f"{datetime.fromtimestamp(record.created, UTC):%FT%T.%f}"[:-3] + "Z",
            "level": record.levelname.replace("WARNING", "WARN"),
            "message": record.getMessage(),
            "team_id": os.environ["CONCURSUS_TEAM"],
            "trace_id": trace and trace[1],
            "exception": record.exc_info and self.formatException(record.exc_info),
            **_subject,
            **getattr(record, "fields", {}),
        }
        if metrics := getattr(record, "metrics", None):
            units = [{"Name": n, "Unit": "Seconds" if n.endswith("Duration") else "Count"} for n in metrics]
            directive = {"Namespace": NAMESPACE, "Dimensions": [["team_id"]], "Metrics": units}
            line |= metrics | {
                "_aws": {"Timestamp": int(record.created * 1000), "CloudWatchMetrics": [directive]}
            }
        return json.dumps({key: value for key, value in line.items() if value is not None})


@cache
def _install() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Lines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logger.setLevel(logging.INFO)


def about(**subject: Json) -> None:
    """Every line from now on has these fields."""
    _install()
    _subject.clear()
    _subject.update(subject)


def place(address: str) -> dict[str, str]:
    return {"node": node_of(address), "address": address}


def report(message: str, metrics: dict[str, float] | None = None, **fields: Json) -> None:
    level = logging.WARNING if fields.get("error") else logging.INFO
    logger.log(level, message, extra={"fields": fields, "metrics": metrics})


class ReportedLog(RunLog):
    """Only the first writer of an event reports it, so nothing is counted twice. Values are never logged."""

    def append(self, event: Event) -> bool:
        if taken := super().append(event):
            fields = {name.rstrip("_"): getattr(event, name, None) for name in _TOLD}
            fields |= place(address) if (address := getattr(event, "address", None)) else {}
            metrics = {} if self._is_the_loops(event) else metrics_of(event)
            report(event.kind, metrics, run_id=self.run_id, **fields)
        return taken

    def _is_the_loops(self, event: Event) -> bool:
        """A governed loop counts as one run, which ends with the governor's decision."""
        if isinstance(event, Created):
            return event.labels.get("loop", self.run_id) != self.run_id
        created = self.created() if isinstance(event, Finished) else None
        return created is not None and "loop" in created.labels


def metrics_of(event: Event) -> dict[str, float]:
    match event:
        case Created():
            return {"RunsStarted": 1}
        case Finished():
            return {f"Runs{event.status.title()}": 1}
        case Ended(outcome=outcome) if outcome == "lost" or (outcome in _CALLS and event.duration_s):
            measured = {_CALLS[outcome]: 1, "CallDuration": event.duration_s, "Tokens": event.tokens}
            return {name: value for name, value in measured.items() if value is not None}
    return {}
