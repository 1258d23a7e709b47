import json
import os

import aws_cdk as cdk
import pytest
from aws_cdk import aws_iam as iam
from cdk_nag import AwsSolutionsChecks

from concursus_cdk import TeamStack
from tests.concursus_cdk.iam import ACCOUNT, REGION
from tests.concursus_cdk.teams import ZIP, lower, new_app
from tests.support import concursus

ENVIRONMENTS = pytest.mark.parametrize(
    "env", [None, cdk.Environment(account=ACCOUNT, region=REGION)], ids=["anywhere", "one account"]
)


def nagged(folder, **options):
    app = new_app(folder.parent)
    cdk.Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    return TeamStack(app, team=folder, **options)


@ENVIRONMENTS
def test_cdk_nag_finds_nothing_that_is_not_acknowledged(every_kind, env):
    nagged(every_kind, env=env).node.root.synth()


def test_a_wildcard_that_a_user_adds_is_not_excused(team):
    stack = nagged(team({"a": ZIP}))
    stack.team.agent("a").role.add_to_principal_policy(
        iam.PolicyStatement(actions=["s3:GetObject"], resources=["*"])
    )
    with pytest.raises(RuntimeError, match=r"IAM5\[Resource::\*\]"):
        stack.node.root.synth()


@ENVIRONMENTS
def test_cfn_lint_finds_no_error(every_kind, env):
    from cfnlint.api import ManualArgs, lint

    findings = lint(lower(every_kind, env=env).file.read_text(), config=ManualArgs(regions=[REGION]))
    assert [str(finding) for finding in findings if finding.rule.id.startswith("E")] == []


def test_cdks_own_validator_is_silent_and_synth_needs_no_docker(every_kind, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "CDK_VALIDATION"}
    environment["CDK_DOCKER"] = str(tmp_path / "no-docker")
    assert concursus("synth", every_kind, cwd=tmp_path, env=environment).stderr == ""
    report = json.loads((tmp_path / "cdk.out/validation-report.json").read_bytes())
    assert [violation for plugin in report["pluginReports"] for violation in plugin["violations"]] == []


def test_a_synth_leaves_no_notice_for_the_cdk_command_to_print(team):
    stack = TeamStack(new_app((folder := team({"a": ZIP})).parent), team=folder)
    assert [message.entry.data for message in stack.node.root.synth().stacks[0].messages] == []
