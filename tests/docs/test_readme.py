"""Runs the README's commands from an empty folder. `make demo` has tests of its own, and `make test` is this."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

from tests.docs.test_docs import ROOT, fenced
from tests.support.worker import wait_for
from tools.local_kafka import free_port


def test_from_an_export_to_a_running_worker(brokers, prefix, tmp_path):
    port = free_port()
    environment = os.environ | {"FRAUD_PREFIX": prefix, "FRAUD_METRICS_PORT": str(port)}
    script = "".join(fenced(ROOT / "README.md", "sh")[1:]).replace("localhost:9092", brokers).replace("9108", str(port))
    *commands, (_, metrics) = map(shlex.split, script.splitlines())

    def decided():
        try:
            return b"fraud_transactions_total 2000.0" in (page := urlopen(metrics).read()) and b"fraud_recall{" in page
        except OSError:
            return False

    with ExitStack() as stack:
        for program, *arguments in commands:
            command = [Path(sys.executable).parent / program, *arguments]
            if command[-1] == "&":
                worker = stack.enter_context(subprocess.Popen(command[:-1], cwd=tmp_path, env=environment))
                stack.callback(worker.terminate)
            else:
                subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        wait_for(decided, "the stream to be decided")
    assert worker.returncode == 0
    assert json.loads((tmp_path / "result/report.json").read_text())["estimated"]["recall"]["value"] > 0
