import pytest

from tests.backtest.histories import payments, reports, run_backtest


@pytest.fixture(scope="package")
def rows():
    return payments()


@pytest.fixture(scope="package")
def labels(rows):
    return reports(rows)


@pytest.fixture(scope="package")
def from_labels(rows, labels, tmp_path_factory):
    return run_backtest(tmp_path_factory.mktemp("labels"), rows, labels)


@pytest.fixture(scope="package")
def with_truth(rows, labels, tmp_path_factory):
    return run_backtest(tmp_path_factory.mktemp("truth"), rows, labels, "--truth-column", "truth", "--top-cards", "10")
