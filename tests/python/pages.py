"""Running the shell and Python examples of a page. Its Rust examples are doctests of the `vtx` crate."""

import contextlib
import doctest
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Building, installing and benchmarking are left to scripts/release-check and the benchmarks, and clusters to users.
LEFT_OUT = re.compile(r"^(\w+=\S+ )*(cargo|pip|scripts/\w+|spark-submit) ?(.*\\\n)*.*", re.MULTILINE)


def examples(page):
    return re.findall(r"```(sh|python|pycon)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def has_examples(page):
    return any(LEFT_OUT.sub("", code).strip() for _, code in examples(page))


def run_page(page, folder, command):
    """Runs the examples in order, in `folder` and with `command` as `vtx`. Returns how many there were."""
    (folder / "testdata").symlink_to(ROOT / "testdata")
    environment = os.environ | {"PATH": f"{command.parent}{os.pathsep}{os.environ['PATH']}"}
    blocks, names = examples(page), {}
    with contextlib.chdir(folder):
        for language, code in blocks:
            if language == "sh":
                subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", LEFT_OUT.sub("", code)], env=environment, check=True
                )
            elif language == "python":
                exec(code, names)
            else:
                example = doctest.DocTestParser().get_doctest(code, names, page, None, 0)
                assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
                names = example.globs
    return len(blocks)
