import re
import subprocess

import pytest
import yaml

from fraud_worker.monitoring.metrics import METRICS


@pytest.fixture
def folder(root):
    return root / "deploy/prometheus"


@pytest.fixture
def rules(folder):
    files = yaml.safe_load((folder / "prometheus.yml").read_text())["rule_files"]
    groups = [group for file in files for group in yaml.safe_load((folder / file).read_text())["groups"]]
    return [rule for group in groups for rule in group["rules"]]


def test_promtool_accepts_the_config_and_passes_the_rules_tests(folder, prometheus_installed):
    for command in (["check", "config", "prometheus.yml"], ["test", "rules", *folder.glob("tests/*.yml")]):
        result = subprocess.run(["promtool", *command], cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_fires_in_a_test_and_has_a_runbook_entry(root, folder, rules):
    alerts = {rule["alert"]: rule["annotations"]["runbook"] for rule in rules if "alert" in rule}
    tested = "".join(file.read_text() for file in folder.glob("tests/*.yml"))
    assert set(re.findall(r'alertname="(\w+)"', tested)) == set(alerts)
    entries = re.findall(r"^### (\w+)", (root / "docs/runbook.md").read_text(), re.MULTILINE)
    assert alerts == {entry: f"docs/runbook.md#{entry.lower()}" for entry in entries}


def test_rules_use_only_metrics_and_labels_that_exist(rules):
    uses = [use for rule in rules for use in re.findall(r"(?<!:)\b(fraud_\w+)(?:\{(.*?)\})?", rule["expr"])]
    assert len(uses) > len(rules)
    for name, selector in uses:
        assert set(re.findall(r"(\w+)!?=", selector)) <= set(METRICS[name].labels), name
