import pyarrow as pa
import pytest
from hypothesis import HealthCheck, settings

import vtx

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("oracles")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.vortex"


@pytest.fixture
def stored(path):
    """Writes a table, or a dict of columns, and opens the file."""

    def write_and_open(table, **options):
        vtx.write(pa.table(table) if isinstance(table, dict) else table, path, **options)
        return vtx.open(path)

    return write_and_open
