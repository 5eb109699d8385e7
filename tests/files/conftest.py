import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fraud_worker.files.source import read_history
from fraud_worker.settings import Settings


@pytest.fixture
def write(tmp_path):
    """Write text or bytes as they are, and a dict of columns as Parquet."""

    def write(content, name="export"):
        path = tmp_path / name
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """The columns that the reader gives for this content. No entities are needed unless a test names them."""

    def read(content, files=None, truth=None, reporting=None, **fields):
        settings = Settings(fields={"entities": []} | fields, files=files or {})
        with read_history(write(content), settings, None, truth, reporting) as history:
            return pa.Table.from_batches(history.batches(1000)).to_pydict()

    return read
