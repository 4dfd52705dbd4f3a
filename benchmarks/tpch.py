"""Runs the 22 TPC-H queries with `vtx sql` over Vortex and over Parquet, checks the answers, and prints the times.

Each time is that of the whole command, the best of several.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from report import markdown_table

HERE = Path(__file__).parent
TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
# The values with which the specification validates each query.
PARAMETERS = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY,0.0001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#23,MED BOX",
    "300",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
]
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def queries() -> list[str]:
    manifest = HERE / "tpch-queries/Cargo.toml"
    command = ["cargo", "run", "--quiet", "--locked", f"--manifest-path={manifest}"]
    templates = subprocess.check_output(command, text=True).split("\0")
    return [query(number, template) for number, template in enumerate(templates, 1)]


def query(number: int, template: str) -> str:
    values = PARAMETERS[number - 1].split(",")
    text = re.sub(r":(\d+)", lambda mark: values[int(mark[1]) - 1], template)
    text = text.replace("revenue:s", "revenue0").replace(" day (3)", " day").strip().rstrip(";")
    return f"{text} limit {LIMITS[number]}" if number in LIMITS else text


def prepare(vtx: Path, folder: Path, scale: float) -> None:
    """The generator's own Parquet files, and the same tables as Vortex files."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run(
        [generator, "parquet", "--quiet", f"--scale-factor={scale}", f"--output-dir={folder}"], check=True
    )
    for table in TABLES:
        subprocess.run([vtx, "convert", "-qf", f"{table}.parquet", f"{table}.vortex"], cwd=folder, check=True)


def answer(vtx: Path, folder: Path, format: str, text: str, settings: str = "") -> str:
    tables = [
        f"CREATE EXTERNAL TABLE {table} STORED AS {format} LOCATION '{table}.{format}';"
        for table in TABLES
        if re.search(rf"\b{table}\b", text)
    ]
    # The specification's constants are exact: as floats, 0.06 + 0.01 is below 0.07.
    exact = "SET datafusion.sql_parser.parse_float_as_decimal = true;"
    command = [str(vtx), "sql", "--format=csv", "".join([exact, settings, *tables, text])]
    return subprocess.check_output(command, cwd=folder, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--vtx", type=Path, default=HERE.parent / "target/release/vtx", help="built with `sql`"
    )
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, default=HERE.parent / "target/benchmarks")
    options = parser.parse_args()
    vtx, folder = options.vtx.resolve(), options.data / f"tpch-{options.scale:g}"
    prepare(vtx, folder, options.scale)

    pushing = "SET datafusion.execution.parquet.pushdown_filters = true;"
    contenders = [("vortex", ""), ("parquet", ""), ("parquet", pushing)]
    rows, ratios = [["Query", "Vortex, ms", "Parquet", "Parquet, filters pushed", "Speed-up"]], []
    for number, text in enumerate(queries(), 1):
        best, answers = [float("inf")] * len(contenders), set()
        for _ in range(options.repeats):
            for index, (format, settings) in enumerate(contenders):
                start = time.perf_counter()
                printed = answer(vtx, folder, format, text, settings)
                best[index] = min(best[index], time.perf_counter() - start)
                answers.add(tuple(sorted(printed.splitlines())))
        if len(answers) > 1:
            sys.exit(f"the answers to query {number} differ")
        ratios.append(min(best[1:]) / best[0])
        rows.append([str(number), *(f"{1000 * seconds:.0f}" for seconds in best), f"{ratios[-1]:.2f}x"])
    print(markdown_table([*rows, ["Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}x"]]))


if __name__ == "__main__":
    main()
