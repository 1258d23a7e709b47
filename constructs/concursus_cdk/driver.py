"""The cloud driver: the supervisor, a durable function, and the worker that makes each call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk.aws_ecr_assets import Platform
from constructs import Construct

from concursus.state.deployment import head_name
from concursus_cdk.agent_grants import CALL_AGENT
from concursus_cdk.artifact import Assets
from concursus_cdk.grants import Grant, arn, check_role, make_role
from concursus_cdk.lambda_bundle import PYTHON, image_context
from concursus_cdk.run_state import RunState

_ALIAS = "live"
_TRACING = Grant(["xray:PutTraceSegments", "xray:PutTelemetryRecords"], ["*"], "X-Ray has no resources")


@dataclass(frozen=True)
class Package:
    """What the team's functions share. Their names start with `stem`."""

    stem: str
    #: An image's build context, or a zip.
    code: Path | lambda_.Code
    environment: Mapping[str, str]
    log_days: int
    key: kms.IKey | None

    def arn(self, job: str) -> str:
        return arn("lambda", f"function:{self.stem}-{job}")

    def options(self, job: str) -> dict[str, Any]:
        handler = f"supervisor_lambda.{job}.handler"
        if not isinstance(self.code, Path):
            return {"runtime": lambda_.Runtime.PYTHON_3_14, "handler": handler, "code": self.code}
        code = lambda_.Code.from_asset_image(str(self.code), cmd=[handler], platform=Platform.LINUX_ARM64)
        return {"runtime": lambda_.Runtime.FROM_IMAGE, "handler": lambda_.Handler.FROM_IMAGE, "code": code}


class Handler(Construct):
    """One function, invoked through an alias. Old versions stay, since live executions replay on them."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        package: Package,
        grants: Sequence[Grant],
        environment: Mapping[str, str] | None = None,
        seconds: int = 900,
        durable_config: lambda_.DurableConfig | None = None,
    ) -> None:
        super().__init__(scope, id)
        self.log_group = self._log_group(package)
        grants = [*grants, log_grant(self.log_group), _TRACING]
        check_role(f"the {id.lower()}'s role", grants)
        self.role = make_role(self, "Role", iam.ServicePrincipal("lambda.amazonaws.com"), grants)
        self.function = lambda_.Function(
            self,
            "Function",
            function_name=f"{package.stem}-{id.lower()}",
            architecture=lambda_.Architecture.ARM_64,
            role=self.role,
            environment={**package.environment, **(environment or {})},
            log_group=self.log_group,
            logging_format=lambda_.LoggingFormat.JSON,
            memory_size=1024,
            timeout=cdk.Duration.seconds(seconds),
            durable_config=durable_config,
            # They wake each other, and the plan bounds that. Lambda would cut it off after 16 turns.
            recursive_loop=lambda_.RecursiveLoop.ALLOW,
            current_version_options=lambda_.VersionOptions(removal_policy=cdk.RemovalPolicy.RETAIN),
            **package.options(id.lower()),
        )
        if durable_config:  # CDK would warn of a replacement on every synth
            cdk.Annotations.of(self.function).acknowledge_info("aws-lambda:Function.DurableConfig")
        resource = self.function.node.default_child
        assert isinstance(resource, lambda_.CfnFunction)
        # CDK's own option would add a policy resource.
        resource.tracing_config = lambda_.CfnFunction.TracingConfigProperty(mode="Active")
        resource.kms_key_arn = package.key.key_arn if package.key else None
        # The log decides what is tried again, so Lambda must not.
        self.alias = lambda_.Alias(
            self, "Alias", alias_name=_ALIAS, version=self.function.current_version, retry_attempts=0
        )

    def _log_group(self, package: Package) -> logs.LogGroup:
        # With no name of its own, a retained group never blocks a later stack.
        group = logs.LogGroup(
            self, "Logs", removal_policy=cdk.RemovalPolicy.RETAIN, encryption_key=package.key
        )
        resource = group.node.default_child
        assert isinstance(resource, logs.CfnLogGroup)
        resource.retention_in_days = package.log_days
        return group


class CloudDriver(Construct):
    def __init__(
        self,
        scope: Construct,
        prefix: str,
        assets: Assets,
        runs: RunState,
        memory_arn: str,
        log_days: int,
        calls: Sequence[Grant],
        as_image: bool = False,
    ) -> None:
        super().__init__(scope, "Driver")
        head = head_name(prefix)
        self.package = package = Package(
            # A function is replaced when its kind of package changes, and the new one needs a free name.
            f"{prefix}-image" if as_image else prefix,
            image_context(assets.platform(PYTHON))
            if as_image
            else lambda_.Code.from_asset(assets.lambda_zip),
            {
                "CONCURSUS_TABLE": runs.table.table_name,
                "CONCURSUS_BUCKET": runs.bucket.bucket_name,
                "CONCURSUS_TEAM": prefix,
            },
            log_days,
            runs.table.encryption_key,
        )
        # Each refers to the other, so they go by name.
        supervisor, worker = package.arn("supervisor"), package.arn("worker")
        shared = [*runs.grants, Grant(["bedrock-agentcore:CreateEvent"], [memory_arn])]
        self.worker = Handler(self, "Worker", package, [*shared, *_worker_grants(prefix, supervisor), *calls])
        self.supervisor = Handler(
            self,
            "Supervisor",
            package,
            [*shared, *_supervisor_grants(head, supervisor, worker)],
            {
                "CONCURSUS_HEAD": head,
                "CONCURSUS_WORKER": self.worker.alias.function_arn,
                "CONCURSUS_SUPERVISOR": f"{supervisor}:{_ALIAS}",
            },
            durable_config=lambda_.DurableConfig(
                execution_timeout=cdk.Duration.days(365), retention_period=cdk.Duration.days(7)
            ),
        )


def log_grant(group: logs.ILogGroup) -> Grant:
    return Grant(["logs:CreateLogStream", "logs:PutLogEvents"], [group.log_group_arn])


def plan_grant(head: str) -> Grant:
    parameters = arn("ssm", f"parameter{head.removesuffix('head')}*")
    return Grant(
        ["ssm:GetParameter", "ssm:GetParameters"], [parameters], "the plan's parts are named by content"
    )


def _executions(actions: Sequence[str], supervisor: str) -> Grant:
    why = "a durable execution's ARN ends with the function's version and a generated id"
    return Grant([f"lambda:{action}" for action in actions], [f"{supervisor}:*"], why)


def _worker_grants(prefix: str, supervisor: str) -> list[Grant]:
    runtimes = arn("bedrock-agentcore", f"runtime/{prefix}_*")
    return [
        Grant(CALL_AGENT, [runtimes], "the prefix is this team's alone, and covers its runtimes' endpoints"),
        _executions(["SendDurableExecutionCallbackSuccess"], supervisor),
    ]


def _supervisor_grants(head: str, supervisor: str, worker: str) -> list[Grant]:
    own_events = {"ForAllValues:StringEquals": {"events:source": "concursus"}}
    return [
        plan_grant(head),
        Grant(["events:PutEvents"], [arn("events", "event-bus/default")], condition=own_events),
        Grant(["lambda:InvokeFunction"], [f"{supervisor}:{_ALIAS}", f"{worker}:{_ALIAS}"]),
        _executions(["CheckpointDurableExecution", "GetDurableExecutionState"], supervisor),
    ]
