"""Decodes the label feed."""

from collections.abc import Sequence

from fraud_worker.messages import records
from fraud_worker.messages.label import Label
from fraud_worker.messages.records import Record, RecordReader, Rejection
from fraud_worker.settings import Settings


class LabelDecoder:
    def __init__(self, settings: Settings) -> None:
        self._layout = layout = settings.labels
        self._reader = RecordReader(
            {layout.id: records.ID, layout.label: records.CATEGORY, layout.time: records.TIME},
            {layout.source: records.CATEGORY, layout.batch: records.CATEGORY},
            settings.limits.record_bytes,
        )

    def decode(self, values: Sequence[bytes | None], latest: float) -> list[Label | Rejection | None]:
        """None stands for a label that the settings ignore. One dated after `latest` is rejected."""
        read = self._reader.read(values)
        return [record if type(record) is Rejection else self._label(record, latest) for record in read]

    def _label(self, record: Record, latest: float) -> Label | Rejection | None:
        layout = self._layout
        value, source = layout.meaning(record[layout.label]), layout.source_of(record[layout.source])
        if value == "ignored":
            return None
        if value is None:
            return Rejection("bad_field", f"{layout.label}: is not fraud, legitimate, unknown or in labels.values")
        if source is None:
            return Rejection("bad_field", f"{layout.source}: is not report, review or in labels.sources")
        if record[layout.time] > latest:
            return Rejection("future_time", f"{layout.time}: is far in the future")
        if len(record[layout.batch] or "") > records.LONGEST_ID:
            return Rejection("bad_field", f"{layout.batch}: is longer than {records.LONGEST_ID} characters")
        return Label(record[layout.id], value, record[layout.time], source, record[layout.batch] or None)
