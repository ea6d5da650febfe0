import pyarrow as pa
import pytest

from planted.errors import PlantedError
from planted.store import files


def test_damaged_and_future_tables_are_refused(tmp_path):
    path = tmp_path / "table.parquet"
    files.write_table(path, pa.table({"x": range(1000)}), {})
    whole = path.read_bytes()
    for content in whole[:-10], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]:
        path.write_bytes(content)
        with pytest.raises(PlantedError, match="is damaged"):
            files.read_table(path)
    files.write_table(path, pa.table({"x": [1]}), {"format": files.FORMAT + 1})
    with pytest.raises(PlantedError, match="later release"):
        files.read_table(path)
