"""Remote files, through a web server that counts requests and bytes."""

import base64
import json
import multiprocessing
import pickle
import subprocess
import sys
import threading
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import vortex

import vtx
from oracles import assert_same
from samples import shaped_table, typed_columns
from vtx import col

ROWS = 1_000_000


@cache
def numbers(seed=0):
    random = np.random.default_rng(seed)
    return pa.table({"row": np.arange(ROWS)} | {name: random.integers(0, 2**24, ROWS) for name in "abcdefgh"})


@pytest.fixture
def serve(web, path):
    def write_and_serve(table, write=vtx.write, at="/table.vortex"):
        write(table, str(path))
        return web.put(at, path.read_bytes())

    return write_and_serve


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "vtx", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("write", [vtx.write, vortex.io.write])
@pytest.mark.parametrize("width", [1, 2000])
def test_opening_takes_at_most_two_requests(web, serve, write, width):
    table = pa.table({f"column {index}": np.arange(20_000) * index % 1009 for index in range(1, width + 1)})
    url = serve(table, write)
    file, requests, _ = web.cost(lambda: vtx.open(url))
    assert requests <= (1 if width == 1 and write is vtx.write else 2)
    assert file.to_arrow().equals(table)


def test_every_type_and_encoding_reads_as_from_disk(serve, path):
    for table in (pa.table(typed_columns()), shaped_table(140_000, 0.1)):
        remote, local, rows = vtx.open(serve(table)), vtx.open(path), [len(table) - 1, 0, 5, 5]
        assert_same(remote.to_arrow(), local.to_arrow())
        assert_same(remote.take(rows).to_arrow(), local.take(rows).to_arrow())


@pytest.mark.parametrize("write", [vtx.write, vortex.io.write])
def test_scans_fetch_what_they_need_in_few_requests(web, serve, path, write):
    table = numbers()
    file, size = vtx.open(serve(table, write)), path.stat().st_size
    needle = table["a"][777_777].as_py()
    for scan, wanted, most_requests, most_share in [
        (file.scan(), table, 20, 1.02),
        (file.scan(["c"]), table.select(["c"]), 10, 1 / 7),
        (file.scan(filter=col("row").between(500_000, 510_000)), table[500_000:510_001], 25, 1 / 3),
        (
            file.scan(["b"], col("a") == needle),
            table.filter(pc.field("a") == needle).select(["b"]),
            20,
            1 / 6,
        ),
        (file.scan(filter=col("row") < 0), table[:0], 1, 0.001),
        (file.scan(limit=5), table[:5], 30, 0.02),
        (file.take([999_999, 7]), table.take([999_999, 7]), 60, 0.03),
    ]:
        found, requests, fetched = web.cost(scan.to_arrow)
        assert found.equals(wanted)
        assert requests <= most_requests and fetched <= most_share * size


def test_one_variant_path_fetches_little_of_its_column(web, serve, path):
    random = np.random.default_rng(1)
    variants = vtx.variant_from_json(
        [json.dumps({"n": n, "text": random.bytes(60).hex()}) for n in range(60_000)]
    )
    file = vtx.open(
        serve(pa.table([pa.array(variants)], schema=pa.schema([pa.field(variants).with_name("v")])))
    )
    found, _, fetched = web.cost(file.scan({"n": col("v").variant_get("$.n", pa.int64())}).to_arrow)
    assert found["n"].to_pylist() == list(range(60_000))
    assert fetched < path.stat().st_size / 10


def test_requests_run_concurrently(web, serve):
    file, all_three = vtx.open(serve(numbers())), threading.Barrier(3, timeout=20)
    web.requests.clear()
    web.on_request = lambda: len(web.requests) > 3 or all_three.wait()
    assert file.scan(["a", "d", "g"]).to_arrow().equals(numbers().select(["a", "d", "g"]))
    assert not all_three.broken


@pytest.mark.parametrize("tag_form", ['"{}"', 'W/"{}"'])
def test_an_object_replaced_mid_scan_is_an_error(web, serve, tag_form):
    web.tag_form = tag_form
    # Without checksums and of one size, so that only the version tells the two apart.
    batches = iter(vtx.open(serve(numbers(), vortex.io.write)).scan(filter=col("row") >= 0, limit=ROWS))
    next(batches)
    old = web.files["/table.vortex"][0]
    web.put("/table.vortex", old[:1000] + bytes(1000) + old[2000:])
    with pytest.raises(vtx.CorruptFileError, match="replaced while it was open"):
        list(batches)


def test_damage_is_found(web, serve, path):
    serve(numbers())
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    url = web.put("/table.vortex", bytes(damaged))
    with pytest.raises(vtx.CorruptFileError, match="checksum"):
        vtx.open(url).to_arrow()
    assert command("verify", url).returncode == 1


def test_a_wide_file_cannot_lose_its_checksums_unnoticed(web, serve, path):
    serve(pa.table({f"column {index}": [index] for index in range(2000)}))
    url = web.put("/table.vortex", path.read_bytes().replace(b"vtx.checksums", b"vtx.checksumr"))
    with pytest.raises(vtx.CorruptFileError, match="checksums are missing"):
        vtx.open(url).to_arrow()


def test_a_server_without_ranges(web, serve):
    web.sends_ranges = False
    assert vtx.open(serve(numbers())).take([5]).to_arrow().equals(numbers()[5:6])


def test_logins_and_queries_are_sent_and_never_shown(web, serve):
    url = serve(pa.table({"a": [1]}), at="/a%2Fb.vortex").replace("//", "//me:hunter%402@") + "?sig=hunter3"
    assert "hunter" not in repr(vtx.open(url))
    assert web.requests[-1].path == "/a%2Fb.vortex?sig=hunter3"
    login = base64.b64encode(b"me:hunter@2").decode()
    assert web.requests[-1].headers["Authorization"] == f"Basic {login}"
    shown = [command("inspect", url).stdout, command("convert", url, "-", "--to=csv").stderr]
    for web.refusal, error in [(403, PermissionError), (400, OSError), (404, FileNotFoundError)]:
        with pytest.raises(error) as raised:
            vtx.open(url)
        shown += [str(raised.value), command("cat", url).stderr, command("verify", url).stderr]
    with pytest.raises(vtx.UnsupportedError, match="can only be read") as raised:
        vtx.write(pa.table({"a": [1]}), url)
    for text in [*shown, str(raised.value)]:
        assert "b.vortex" in text and "hunter" not in text and login not in text


def test_the_command(web, serve, path, tmp_path):
    url = serve(numbers())
    printed, _, fetched = web.cost(lambda: command("cat", url, "--rows=12", "--columns=row", "--format=csv"))
    assert printed.stdout == "row\n12\n" and fetched < 200_000
    report, _, fetched = web.cost(lambda: json.loads(command("inspect", url, "--json").stdout))
    assert report["columns"] == json.loads(command("inspect", path, "--json").stdout)["columns"]
    assert fetched < path.stat().st_size / 10
    assert command("convert", web.put("/a.csv", b"a\n7\n") + "?x=y.z", tmp_path / "a.vortex").returncode == 0
    assert vtx.open(tmp_path / "a.vortex").to_arrow().to_pydict() == {"a": [7]}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_open_files_survive_pickling_and_forking(serve):
    file = vtx.open(serve(numbers()))
    assert pickle.loads(pickle.dumps(file)).take([3]).to_arrow().equals(numbers()[3:4])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(0 if file.take([4]).to_arrow().equals(numbers()[4:5]) else 1), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_the_other_clouds(web, monkeypatch, scheme):
    for name, value in {
        "GOOGLE_BASE_URL": web.url,
        "GOOGLE_ALLOW_HTTP": "true",
        "GOOGLE_BEARER_TOKEN": "dummy-token",
        "AZURE_STORAGE_ENDPOINT": web.url,
        "AZURE_ALLOW_HTTP": "true",
        "AZURE_STORAGE_ACCOUNT_NAME": "dummy",
        "AZURE_STORAGE_ACCOUNT_KEY": base64.b64encode(b"dummy key").decode(),
    }.items():
        monkeypatch.setenv(name, value)
    table, url = numbers()[:100_000], f"{scheme}://bucket/table.vortex"
    vtx.write(table, url)
    file, requests, _ = web.cost(lambda: vtx.open(url))
    assert requests <= 2
    assert file.to_arrow().equals(table)
