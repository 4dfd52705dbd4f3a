"""Reading and writing against a real S3 server."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import vtx
from oracles import assert_same
from samples import shaped_table
from servers import KEY, SECRET

pytestmark = pytest.mark.heavy
URL = "s3://bucket/table.vortex"


def noise(batches, seed=0):
    """Batches of 8 MB that do not compress."""
    random = np.random.default_rng(seed)
    return [pa.record_batch({"n": random.integers(0, 2**63, 2**20)}) for _ in range(batches)]


@pytest.mark.parametrize("key", ["table.vortex", "a b/ü+%20?#.vortex"])
def test_a_round_trip(s3, key):
    table = shaped_table(20_000, 0.1)
    vtx.write(table, f"s3://bucket/{key}")
    assert s3.objects() == [key]
    assert_same(vtx.open(f"s3://bucket/{key}").to_arrow(), table)


def test_a_large_file_goes_in_parts_and_equals_a_local_one(s3, path):
    table = pa.Table.from_batches(noise(4))
    vtx.write(table, URL)
    vtx.write(table, path)
    stored = s3.client.get_object(Bucket="bucket", Key="table.vortex")
    assert "-" in stored["ETag"] and stored["Body"].read() == path.read_bytes()
    assert vtx.open(URL).to_arrow().equals(table)


@pytest.mark.parametrize("batches", [0, 20])
def test_a_failed_upload_leaves_nothing(s3, batches):
    def failing():
        yield from noise(batches)
        assert bool(s3.open_uploads()) == bool(batches)
        raise RuntimeError("the source broke")

    vtx.write(pa.table({"old": [1]}), URL)
    for url in (URL, "s3://bucket/new.vortex"):
        with pytest.raises(RuntimeError, match="the source broke"):
            vtx.write(pa.RecordBatchReader.from_batches(noise(1)[0].schema, failing()), url)
    assert s3.objects() == ["table.vortex"] and not s3.open_uploads()
    assert vtx.open(URL).to_arrow().to_pydict() == {"old": [1]}


def test_a_replaced_object_is_an_error(s3):
    vtx.write(pa.Table.from_batches(noise(1)), URL)
    file = vtx.open(URL)
    vtx.write(pa.Table.from_batches(noise(1, seed=1)), URL)
    with pytest.raises(vtx.CorruptFileError, match="replaced"):
        file.to_arrow()


def test_folders_and_patterns(s3):
    for number, key in enumerate(
        ["t/a.vortex", "t/b c.vortex", "t/deep/c.vortex", "t/notes.txt", "t2/d.vortex"]
    ):
        vtx.write(pa.table({"n": [number]}), f"s3://bucket/{key}")
    for pattern, wanted in {
        "t": [0, 1, 2],
        "t/": [0, 1, 2],
        "t*/*.vortex": [0, 1, 4],
        "": [0, 1, 2, 4],
    }.items():
        assert vtx.open(f"s3://bucket/{pattern}").to_arrow()["n"].to_pylist() == wanted
    with pytest.raises(FileNotFoundError, match="s3://bucket/missing"):
        vtx.open("s3://bucket/missing")


def test_errors_hold_no_credentials(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    for work in (lambda: vtx.open(URL), lambda: vtx.write(pa.table({"a": [1]}), URL)):
        with pytest.raises(PermissionError, match="table.vortex.*403.*SignatureDoesNotMatch") as raised:
            work()
        assert KEY not in str(raised.value) and "a-wrong-secret" not in str(raised.value)
    with pytest.raises(OSError, match="belong in the environment") as raised:
        vtx.open(f"s3://{KEY}:{SECRET}@bucket/table.vortex")
    assert SECRET not in str(raised.value)


def test_the_command_refuses_to_replace_an_object(s3):
    command = [sys.executable, "-m", "vtx", "convert", "-", URL, "--from=csv"]
    statuses = [subprocess.run(command + more, input=b"a\n1\n").returncode for more in ([], [], ["--force"])]
    assert statuses == [0, 1, 0]
