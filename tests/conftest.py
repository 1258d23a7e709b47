import gc
import os
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

# Set before anything imports boto3 or CDK. Port 9 on loopback is where a stray AWS call goes to fail.
for name in [name for name in os.environ if name.startswith(("AWS_", "KAGGLE_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    CDK_DISABLE_CLI_TELEMETRY="true",
    CDK_DISABLE_VERSION_CHECK="1",
    CDK_VALIDATION="false",
    OTEL_SDK_DISABLED="true",
    JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION="20",
)
os.environ.setdefault("CONCURSUS_CACHE", str(ROOT / ".tools/cache"))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


#: Tests that share something costly stay on one worker. The longest group starts first.
GROUPS = ("own-stacks", "crew", "cdk")
#: Folders with long tests, which would keep one worker busy at the end.
SLOW = ("cli", "lycurgus", "tests", "views")


def group_of(item):
    if "emulator" in item.fixturenames:
        return "crew" if "deployed_crew" in item.fixturenames else "own-stacks"
    return "cdk" if item.path.parent.name == "concursus_cdk" else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`. Any other file is a group of its own."""
    items.sort(key=lambda item: ((*GROUPS, None).index(group_of(item)), item.path.parent.name not in SLOW))
    for item in items:
        name = group_of(item) or f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(name))


def pytest_collection_finish():
    """A collection that scans every imported library pauses for long enough to time a call out."""
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test's local runs are its own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CONCURSUS_HOME", str(folder))
    return folder


@pytest.fixture
def write(tmp_path):
    """Writes {relative path: text or bytes} into a folder named `team`, and returns that folder."""

    def write_files(files, folder=tmp_path / "team"):
        for name, content in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return folder

    return write_files


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
