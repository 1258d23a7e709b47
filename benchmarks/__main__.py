import importlib
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

SUITES = (
    "critical_path",
    "overhead",
    "scale",
    "commands",
    "synth",
    "cloud",
    "cold_start",
    "governor",
    "replies",
    "limits",
    "soak",
)

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", CDK_DISABLE_CLI_TELEMETRY="true", OTEL_SDK_DISABLED="true"
)
if len(names := sys.argv[1:] or SUITES) == 1:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CONCURSUS_HOME"] = f"{folder}/home"
        for row in importlib.import_module(f"benchmarks.{names[0]}").rows(Path(folder)):
            print(row, flush=True)
else:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True)
    for name in names:  # each in a process of its own, or the peers' imports would slow every collection
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
