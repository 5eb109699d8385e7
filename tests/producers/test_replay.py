import json

import pytest

from fraud_producers.cli import main
from fraud_producers.replay import replay
from fraud_worker.files.source import read_history
from fraud_worker.settings import Settings
from tests.support.echo import read_topic

CONFIG = """
[fields]
id = "ref"
time = "at"
amount = "pay.sum"
entities = ["pay.card"]

[labels]
id = "case.ref"
label = "code"
time = "opened"
values = { "10.4" = "fraud", "13.1" = "ignored" }
"""
TRANSACTIONS = """ref,at,pay.sum,pay.card,is_fraud,note
b,2024-01-02T00:00:00Z,20.5,"c""2",1,private
a,2024-01-01T00:00:00Z,10,c1,0,private
"""
LABELS = """case.ref,code,opened
b,10.4,2024-02-01T00:00:00Z
a,13.1,2024-02-01T00:00:00Z
"""


def test_files_are_sent_in_the_users_layout_without_the_truth(brokers, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"fraud.toml": CONFIG, "payments.csv": TRANSACTIONS, "cases.csv": LABELS}.items():
        (tmp_path / name).write_text(text)
    files = ["payments.csv", "--labels", "cases.csv", "--config", "fraud.toml", "--truth-column", "is_fraud"]
    main(["replay", *files, "--brokers", brokers, "--prefix", prefix])
    assert {record.key(): json.loads(record.value()) for record in read_topic(brokers, f"{prefix}transactions")} == {
        b"c1": {"ref": "a", "at": 1704067200, "pay": {"sum": 10, "card": "c1"}},
        b'c"2': {"ref": "b", "at": 1704153600, "pay": {"sum": 20.5, "card": 'c"2'}},
    }
    [label] = [json.loads(record.value()) for record in read_topic(brokers, f"{prefix}labels")]
    assert (label["case"], label["code"], label["opened"]) == ({"ref": "b"}, "fraud", 1706745600)


class Recorder:
    def __init__(self):
        self.times = []

    def send_encoded(self, messages):
        self.times += [json.loads(value)["timestamp"] for value in messages.values]

    def send_labels(self, labels):
        self.times += [label.known_at for label in labels]


@pytest.mark.parametrize("speed", [None, 1e6])
def test_labels_are_interleaved_at_their_time(speed, tmp_path):
    main(["stream", "--out", str(tmp_path), "--cards", "1000", "--span", "4d"])
    settings, recorder = Settings(), Recorder()
    with read_history(tmp_path / "transactions.parquet", settings, tmp_path / "labels.parquet") as history:
        replay(history, settings.fields, recorder, speed)
    assert history.labels
    assert len(recorder.times) == history.rows + len(history.labels)
    assert recorder.times == sorted(recorder.times)
