"""On the release build: damage to our files is never silent, and limits hold under a memory cap."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import vtx

ROOT = Path(__file__).parents[2]


def answers(path):
    """The result of a scan, a filter and point reads; None for each that reports corruption."""
    condition = (vtx.col("mode") == "air") & (vtx.col("packed") < 200) | (vtx.col("id") > 19_990)
    jobs = [
        lambda f: f.scan(),
        lambda f: f.scan(["note", "id"], condition),
        lambda f: f.take([19_000, 3, 4097]),
    ]
    results = []
    for job in jobs:
        try:
            results.append(job(vtx.open(path)).to_arrow())
        except vtx.CorruptFileError:
            results.append(None)
    return results


def test_ten_thousand_kinds_of_damage_give_the_right_data_or_an_error(tmp_path):
    seeded, rows, path = random.Random(8), range(20_000), tmp_path / "t.vortex"
    columns = {
        "id": rows,
        "packed": [seeded.randrange(1 << 40 if seeded.random() < 0.01 else 500) for _ in rows],
        "price": [seeded.choice([None, seeded.randrange(9999) / 100]) for _ in rows],
        "mode": [seeded.choice(["air", "mail", "truck", None]) for _ in rows],
        "note": [f"note {seeded.randrange(10**6)}" for _ in rows],
    }
    vtx.write(pa.table(columns), path)
    original, expected, refusals = path.read_bytes(), answers(path), 0
    assert None not in expected
    with path.open("r+b", buffering=0) as file:
        for case in range(10_000):
            # A third of the damage hits the tail, where the metadata is.
            at = seeded.randrange(len(original) - 2000 if case % 3 == 0 else 0, len(original))
            if case % 10 == 0:
                end = len(original)
                file.truncate(at)
            elif case % 10 == 1:
                at -= at % 4096
                end = min(at + 4096, len(original))
                os.pwrite(file.fileno(), bytes(end - at), at)
            else:
                end = at + 1
                os.pwrite(file.fileno(), bytes([original[at] ^ 1 << seeded.randrange(8)]), at)
            for found, wanted in zip(answers(path), expected, strict=True):
                assert found is None or found.equals(wanted), f"case {case}, at byte {at}"
                refusals += found is None
            os.pwrite(file.fileno(), original[at:end], at)
    assert refusals > 10_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_a_small_file_that_claims_gigabytes_is_refused_under_a_memory_cap():
    script = """
import resource, sys, vtx
file = vtx.open(sys.argv[1])
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + (1 << 30), resource.RLIM_INFINITY))
try:
    file.scan(["nested"]).to_arrow()
except vtx.Error as error:
    print("refused:", error)
"""
    bomb = ROOT / "fuzz/regressions/file/rows-of-sixteen-megabytes"
    environment = os.environ | {"RAYON_NUM_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", script, bomb], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0 and done.stdout.startswith("refused:"), done.stderr


def test_a_string_column_past_four_gibibytes_and_a_huge_value(tmp_path):
    path, value = tmp_path / "t.vortex", "0123456789" * 10_000_000
    batch = pa.record_batch({"text": [value, "short"]})
    vtx.write(pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in range(44))), path, compact=True)
    lengths = []
    for found in pa.RecordBatchReader.from_stream(vtx.open(path).scan()):
        assert all(
            found.slice(row, 1).equals(batch.slice((len(lengths) + row) % 2, 1)) for row in range(len(found))
        )
        lengths += [len(text.as_buffer()) for text in found["text"]]
    assert len(lengths) == 88 and sum(lengths) > 4 << 30
