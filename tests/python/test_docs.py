import doctest
import sys
from pathlib import Path

import pytest

import vtx
from pages import ROOT, has_examples, run_page

# The first two need the S3 server or SQL; test_spark.py runs the last.
HEAVY = ["docs/storage.md", "docs/sql.md", "docs/spark.md"]
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in HEAVY and has_examples(page)])
def test_the_examples_run(page, tmp_path):
    assert run_page(page, tmp_path, Path(sys.executable).with_name("vtx"))


@pytest.mark.heavy
@pytest.mark.parametrize("page", HEAVY[:2])
def test_the_examples_with_engines_run(page, tmp_path, s3, sql_command):
    assert run_page(page, tmp_path, sql_command)


def test_the_package_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(vtx.__doc__, {}, "vtx", None, 0)
    )
    assert outcome.attempted and not outcome.failed
