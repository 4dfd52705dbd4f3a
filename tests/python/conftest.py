import os
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, settings

import servers
import vtx

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("oracles")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests of SQL, Spark and S3")


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy") and not item.config.getoption("--all"):
        pytest.skip("scripts/test --all runs it")


@pytest.fixture
def web():
    with servers.web_server() as server:
        yield server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """A client of an empty bucket named `bucket`, which the environment also leads to."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    for key in s3_server.objects():
        s3_server.client.delete_object(Bucket="bucket", Key=key)
    return s3_server


@pytest.fixture(scope="session")
def sql_command():
    """A `vtx` that was built with the feature `sql`."""
    return Path(os.environ.get("VTX_SQL", Path(__file__).parents[2] / "target/debug/vtx")).resolve()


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
