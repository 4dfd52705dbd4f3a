"""Races vtx against the reference implementation, Parquet and Lance, and prints the results as Markdown.

Each contender does each job in a fresh process, which times its first call and the best of many.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from contenders import CONTENDERS, Order, Outcome
from report import Race, Result, chart, markdown, markdown_table
from tables import TABLES

HERE = Path(__file__).parent
READERS = ["reference", "parquet", "lance"]
RACES = {
    "write": Race("Write", "write", "vtx", ["reference", "parquet"], shown=("lance",)),
    "threads-write": Race("Write, against one thread", "write", "vtx", ["vtx-one-thread"]),
    "first-write": Race("First write in a process", "write", "vtx", ["reference", "parquet"], "first"),
    "scan": Race("Scan", "scan", "vtx", READERS),
    "filter": Race("Selective filter", "filter", "vtx", ["reference", "parquet"]),
    "take": Race("Take 100 rows", "take", "vtx", READERS),
    "scan-tuned": Race("Scan, against a tuned allocator", "scan", "vtx", ["reference-tuned"]),
    "scan-theirs": Race("Scan of the reference's files", "scan", "vtx-on-reference", ["reference"]),
    "scan-editions": Race("Scan with opt-in editions, against our default", "scan", "vtx-editions", ["vtx"]),
    "threads-scan": Race("Scan, against one thread", "scan", "vtx", ["vtx-one-thread"]),
    "first-scan": Race("First scan in a process", "scan", "vtx", READERS, "first"),
    "first-filter": Race("First filter in a process", "filter", "vtx", ["reference", "parquet"], "first"),
    "first-take": Race("First take in a process", "take", "vtx", READERS, "first"),
    "size": Race("Size", "write", "vtx", ["reference"], "size", ("parquet", "lance")),
    "size-compact": Race("Size, compact", "write", "vtx-compact", ["reference-compact", "parquet"], "size"),
    "size-editions": Race("Size with opt-in editions", "write", "vtx-editions", ["reference"], "size"),
}


class Track:
    """One table, its files, and what has been measured on it in this run."""

    def __init__(self, name: str, folder: Path, seconds: float) -> None:
        self.name, self.folder, self.seconds = name, folder, seconds
        self.source = folder / f"{name}.arrow"
        self.outcomes: dict[tuple[str, str], Outcome] = {}
        if not self.source.exists():
            table, unfinished = TABLES[name].make(), self.source.with_suffix(".part")
            with pa.ipc.new_file(str(unfinished), table.schema) as writer:
                writer.write_table(table)
            unfinished.rename(self.source)
        self.table = pa.ipc.open_file(pa.memory_map(str(self.source))).read_all()

    def path(self, contender: str) -> Path:
        return self.folder / f"{self.name}.{CONTENDERS[contender].writer or contender}"

    def run(self, contender: str, job: str, repeats: bool) -> Outcome:
        if (contender, job) in self.outcomes:
            return self.outcomes[contender, job]
        if job != "write":
            self.size(CONTENDERS[contender].writer or contender)
        print(f"{self.name}: {job} by {contender}", file=sys.stderr)
        table, paths = TABLES[self.name], (str(self.source), str(self.path(contender)))
        order = Order(
            contender, job, *paths, len(self.table), table.conditions, table.columns, self.seconds * repeats
        )
        command = [sys.executable, str(HERE / "contenders.py"), json.dumps(asdict(order))]
        printed = subprocess.check_output(command, env=os.environ | CONTENDERS[contender].environment)
        outcome = self.outcomes[contender, job] = Outcome(**json.loads(printed))
        shapes = {key[0]: other.shape for key, other in self.outcomes.items() if key[1] == job}
        if any(shape != outcome.shape for shape in shapes.values()):
            sys.exit(f"{self.name}: the contenders disagree on the result of the {job}: {shapes}")
        if job == "write" and contender.startswith("vtx"):
            self.check(contender)
        return outcome

    def check(self, contender: str) -> None:
        if not CONTENDERS[contender].load().scan(str(self.path(contender))).equals(self.table):
            sys.exit(f"{self.name}: the file of {contender} does not read back equal")

    def size(self, contender: str) -> int:
        """Writes the contender's file unless it is there. Ours never count from an earlier run."""
        if contender.startswith("vtx") or not self.path(contender).exists():
            self.run(contender, "write", repeats=False)
        return self.path(contender).stat().st_size

    def figure(self, race: Race, contender: str) -> float:
        if race.figure == "size":
            return self.size(contender)
        return float(getattr(self.run(contender, race.job, repeats=True), race.figure))


def main() -> None:
    groups = list(dict.fromkeys(table.group for table in TABLES.values()))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=[*groups, *TABLES], default=["tuning"], help="default: tuning")
    add("--jobs", nargs="+", choices=RACES, default=RACES, help="default: all")
    add("--seconds", type=float, default=0.5, help="how long to repeat each job; 0 runs it once")
    add(
        "--data", type=Path, default=HERE.parent / "target/benchmarks", help="where tables and files are kept"
    )
    add("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()

    options.data.mkdir(parents=True, exist_ok=True)
    names = [name for name, table in TABLES.items() if {name, table.group} & set(options.tables)]
    tracks = [Track(name, options.data, options.seconds) for name in names]
    rows = [["Table", "Rows", "Columns", "MB in Arrow"]]
    for track in tracks:
        (length, width), about = track.table.shape, TABLES[track.name].character
        rows.append(
            [f"{track.name} ({about})", f"{length:,}", f"{width:,}", f"{track.table.nbytes / 1e6:,.2f}"]
        )
    print(markdown_table(rows), flush=True)

    results = []
    # In the order of RACES, so that a write is timed before another race needs its file.
    for race in (race for name, race in RACES.items() if name in options.jobs):
        figures = {
            track.name: {name: track.figure(race, name) for name in race.contenders} for track in tracks
        }
        results.append(Result(race, figures))
        print(markdown(results[-1]), flush=True)
    if options.chart:
        options.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
