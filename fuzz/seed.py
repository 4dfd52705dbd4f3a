"""Fills fuzz/corpus with small valid inputs for every target."""

import os
import shutil
from pathlib import Path

import pyarrow as pa

import vtx

HERE = Path(__file__).parent
LARGEST = 30_000
FORMS: list[tuple[bool, list[str]]] = [
    (False, []),
    (True, []),
    (False, ["patched", "eliasfano", "preview"]),
    (False, ["core2025.05.0"]),
]
JSON = [
    '{"a": [{"b": 1.5}, "x"], "c": null}',
    '{"a": 12345678901234567890123, "c": "\\u00e9"}',
    "[1e300, true]",
]
TEXTS = [
    "$.a[0]['b']",
    '$["\\u0061"]',
    "mode LIKE 'a\\_%' AND NOT (price BETWEEN 1.5e0 AND amount OR id IN (1, 2, NULL))",
    "time >= TIMESTAMP '1970-01-01 00:00:00' OR nested.x IS NOT NULL OR note = X'00'",
]


def save(target: str, content: bytes) -> None:
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed-{len(list(folder.iterdir()))}").write_bytes(content)


def main() -> None:
    table = pa.ipc.open_file(str(HERE.parent / "testdata/frozen/expected.arrow")).read_all()
    variants = vtx.variant_from_json(JSON * 100).to_arrow()
    for text in JSON:
        parts = vtx.variant_from_json([text]).to_arrow()
        metadata, value = (getattr(parts, "storage", parts).field(part)[0].as_py() for part in range(2))
        save("variant", text.encode())
        save("variant", bytes([len(metadata)]) + metadata + value)
    for text in TEXTS:
        save("path", text.encode())

    scratch = HERE / "corpus" / "seed.vortex"
    for compact, editions in FORMS:
        # The oldest edition holds neither the last column, which has null structs, nor Variant.
        for column in table.columns[:-1] if "core2025.05.0" in editions else [*table.columns, variants]:
            vtx.write(pa.table({"a": column}), scratch, compact=compact, editions=editions)
            save(
                "file",
                scratch.read_bytes().replace(b"CRC1", bytes(4)).replace(b"vtx.checksums", b"vtx.disabled."),
            )
            save("ipc", vtx.compress(column, compact, editions).__reduce__()[1][0])
    scratch.unlink()

    if corpus := os.environ.get("VTX_CORPUS"):
        for path in Path(corpus).glob("vortex/*/*.vortex"):
            if path.stat().st_size <= LARGEST:
                shutil.copy(path, HERE / "corpus/file" / f"{path.parent.name}-{path.name}")


if __name__ == "__main__":
    main()
