import shutil
from pathlib import Path

import pytest
import yaml


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture
def services(root):
    return yaml.safe_load((root / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def prometheus_installed():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("needs prometheus and promtool on PATH: `apt install prometheus` or `brew install prometheus`")
