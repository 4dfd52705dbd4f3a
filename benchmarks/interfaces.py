"""Times the jobs through Rust and the command line, races text imports against DuckDB, and checks how time grows.

It prints Markdown. Build first: `cargo build --release --bin vtx --example time`.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import duckdb
import pyarrow as pa

from contenders import TAKEN_ROWS
from race import HERE, Track
from report import Race, Result, markdown, markdown_table, milliseconds
from tables import TABLES

SYMBOLS = {"eq": "=", "lt": "<", "le": "<=", "ge": ">="}
JOBS = ["write", "scan", "filter", "take"]
RELEASE = HERE.parent / "target/release"
RUNS = 3


def best(job: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def vtx(*arguments: object) -> None:
    command = [str(RELEASE / "vtx"), *map(str, arguments)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def through_rust(source: Path, path: Path, job: str, *filter: str) -> tuple[float, float]:
    """The best call and the first, in a fresh process."""
    command = [str(RELEASE / "examples/time"), str(source), str(path), str(RUNS), job, *filter]
    words = subprocess.check_output(command, text=True).split()
    return float(words[1]), float(words[5])


def interfaces(tracks: list[Track], writer: str, jobs: list[str]) -> str:
    rows = [["Table", *jobs]]
    for track in tracks:
        table, path = TABLES[track.name], track.path(writer)
        track.size(writer)
        condition = " AND ".join(
            f'"{name}" {SYMBOLS[test]} {value!r}' for name, test, value in table.conditions
        )
        columns, taken = ",".join(table.columns), Random(0).sample(range(len(track.table)), TAKEN_ROWS)
        commands: dict[str, list[object]] = {
            "write": ["convert", "-qf", track.source, path, "--to=vortex"],
            "scan": ["convert", "-q", path, "-", "--to=arrow-stream"],
            "filter": ["cat", path, "--format=ndjson", "--where", condition, "--columns", columns],
            "take": ["cat", path, "--format=ndjson", "--rows", ",".join(map(str, taken))],
        }
        rows.append([track.name])
        for job in jobs:
            calls = through_rust(track.source, path, job, condition, columns)
            rows[-1].append(" / ".join(map(milliseconds, [*calls, best(partial(vtx, *commands[job]))])))
    title = f"Files by {writer}, ms: Rust's best call / Rust's first call / the command"
    return f"### {title}\n\n{markdown_table(rows)}"


def duckdb_convert(text: Path, path: Path) -> None:
    reader = duckdb.read_csv if text.suffix == ".csv" else duckdb.read_json
    reader(str(text)).write_parquet(str(path))
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def imports(tracks: list[Track], format: str) -> str:
    figures = {}
    for track in tracks:
        text, path = track.source.with_suffix(f".{format}"), track.folder / "imported"
        vtx("convert", "-qf", track.source, text)
        figures[track.name] = {
            "vtx": best(partial(vtx, "convert", "-qf", text, path, "--to=vortex")),
            "duckdb": best(partial(duckdb_convert, text, path)),
        }
        text.unlink()
    return markdown(Result(Race(f"{format.upper()} to Vortex", "import", "vtx", ["duckdb"]), figures))


def growth(folder: Path) -> str:
    lineitem, wide = (Track(name, folder, 0).table for name in ("lineitem", "wide"))
    source, path = folder / "growth.arrow", folder / "growth.vortex"
    rows = [["Table", "write", "scan"]]
    for name, table in {
        "wide, 250 columns": wide.select(range(250)),
        "wide, 1,000 columns": wide,
        "lineitem, 3M rows": lineitem,
        "lineitem 8 times, 24M rows": pa.concat_tables([lineitem] * 8),
    }.items():
        with pa.ipc.new_file(str(source), table.schema) as writer:
            writer.write_table(table)
        rows.append([name, *(milliseconds(through_rust(source, path, job)[0]) for job in JOBS[:2])])
    source.unlink()
    vtx("convert", "-qf", *[path] * 4, path)
    start = f"`vtx cat --limit 10` of {path.stat().st_size / 1e9:.1f} GB"
    start += f" takes {milliseconds(best(partial(vtx, 'cat', path, '--limit=10')))} ms."
    path.unlink()
    return f"### Growth, through Rust, ms\n\n{markdown_table(rows)}\n{start}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=HERE.parent / "target/benchmarks")
    parser.add_argument(
        "--tables", nargs="+", default=[name for name in TABLES if TABLES[name].group != "extra"]
    )
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    tracks = [Track(name, options.data, 0) for name in options.tables]
    print(interfaces(tracks, "vtx", JOBS), interfaces(tracks, "reference", JOBS[1:]), sep="\n", flush=True)
    for format in ("csv", "ndjson"):
        print(imports([track for track in tracks if TABLES[track.name].group != "large"], format), flush=True)
    print(growth(options.data))


if __name__ == "__main__":
    main()
