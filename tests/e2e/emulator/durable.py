"""Asynchronous invocations. A durable execution gets a thread, and stays on the version that began it."""

import contextvars
import threading
import time
from typing import Any

from emulator import state
from ministack.services import lambda_durable as durable
from ministack.services import lambda_svc

Json = Any
MAX_OPERATIONS = 3000

_news = threading.Condition()
_apply_update = durable._apply_update


def callbacks(execution: Json) -> list[Json]:
    return [operation for operation in execution["Operations"] if operation["Type"] == "CALLBACK"]


def closed(execution: Json) -> set[str]:
    """The callbacks that are over, once those whose time is up have been closed."""
    for callback in callbacks(execution):
        details = callback["CallbackDetails"]
        if callback["Status"] == "STARTED" and details.get("TimeoutDeadline", float("inf")) <= time.time():
            callback.update(Status="TIMED_OUT", EndTimestamp=time.time())
            details["Error"] = {"ErrorType": "Callback.Timeout", "ErrorMessage": "Callback timed out"}
            state.counts["callback timeouts"] += callback is callbacks(execution)[-1]
    return {callback["Id"] for callback in callbacks(execution) if callback["Status"] != "STARTED"}


def is_due(execution: Json, shown: set[str]) -> bool:
    """The supervisor only ever waits for the retry of its latest step, or on its latest callback."""
    step = [operation for operation in execution["Operations"] if operation["Type"] == "STEP"][-1]
    if step["Status"] == "PENDING":
        if step["StepDetails"]["NextAttemptTimestamp"] <= time.time():
            step["Status"] = "READY"
        return bool(step["Status"] == "READY")
    return callbacks(execution)[-1]["Id"] in closed(execution) - shown


def apply_update(execution: Json, update: Json) -> None:
    """MiniStack neither counts a step's retries nor has it wait for them."""
    _apply_update(execution, update)
    if update["Action"] == "RETRY":
        [step] = (operation for operation in execution["Operations"] if operation["Id"] == update["Id"])
        step["Status"] = "PENDING"
        step["StepDetails"]["Attempt"] += 1


def drive(function: Json, arn: str) -> None:
    execution = durable._executions[arn]
    state.counts["executions"] += 1
    state.executions.add(arn)
    crashes = 0
    while crashes < 5 and len(execution["Operations"]) <= MAX_OPERATIONS:
        shown = closed(execution)
        execution["CheckpointToken"] = durable.new_checkpoint_token()
        operations = durable._serialize_operations(execution["Operations"], for_event=True)
        event = {
            "DurableExecutionArn": arn,
            "CheckpointToken": execution["CheckpointToken"],
            "InitialExecutionState": {"Operations": operations, "NextMarker": ""},
        }
        result = lambda_svc._execute_function(function, event)
        if result.get("error"):  # Lambda invokes a durable function again when its process dies
            crashes += 1
        elif result["body"]["Status"] != "PENDING":
            state.counts[f"executions {result['body']['Status'].lower()}"] += arn in state.executions
            print("execution ended:", result["body"], flush=True)
            durable.mark_execution_completed(arn, result["body"].get("Result"), result["body"].get("Error"))
            return
        else:
            with _news:
                while arn in state.executions and not is_due(execution, shown):
                    _news.wait(0.1)
        if arn not in state.executions:
            return
    state.counts["executions failed"] += 1


def invoke_later(function: Json, event: Json) -> None:
    if isinstance(event, dict) and "DurableExecutionArn" in event:
        jobs = [(drive, function, event["DurableExecutionArn"])]
    else:
        copies = 0 if state.strikes("drop a delivery") else 1 + state.strikes("duplicate a delivery")
        jobs = [(lambda_svc._execute_function, function, event)] * copies
    for job in jobs:
        thread = threading.Thread(target=contextvars.copy_context().run, args=job, daemon=True)
        if job[0] is not drive and state.strikes("hold a delivery"):
            state.held.append(thread)
        else:
            thread.start()


def deliver_held() -> None:
    """Return once they have been handled."""
    while state.held:
        (thread := state.held.pop(0)).start()
        thread.join()


def time_out_waits() -> None:
    """As if the watchdog's time had passed, for every execution."""
    for arn in list(state.executions):
        for callback in callbacks(durable._executions[arn])[-1:]:
            callback["CallbackDetails"]["TimeoutDeadline"] = time.time()


def notify(*_: object, **__: object) -> None:
    with _news:
        _news.notify_all()


def install() -> None:
    lambda_svc.invoke_async_with_retry = invoke_later
    durable.schedule_resume = notify
    durable._apply_update = apply_update
