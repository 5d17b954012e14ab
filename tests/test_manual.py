"""The manual's examples run as written, its links resolve, and its generated pages are current.

Each page runs in its own directory, in order: its `python` blocks, and the `baobian` lines of its untagged blocks.
A block that needs external resources or a long time is tagged `sh`, and is not run.
"""

import ast
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

import baobian
from baobian.cli.app import app
from baobian.methods.registry import METHODS

ROOT = Path(__file__).parents[1]
MANUAL_PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
RAY_PAGE = ROOT / "docs" / "cluster.md"  # tests/cluster covers its calls.


def read_page(path):
    return (ROOT / path).read_text("utf-8")


def parse_code_blocks(page):
    return re.findall(r"```(\w*)\n(.*?)```", read_page(page), re.DOTALL)


def parse_commands(code):
    return [shlex.split(line, comments=True) for line in re.findall(r"^baobian (.*)", code, re.MULTILINE)]


def get_runnable_blocks(page):
    return [
        (language, code)
        for language, code in parse_code_blocks(page)
        if language == "python" or (not language and parse_commands(code))
    ]


def run_python_block(code, namespace):
    """Execute `code`, and assert that each expression equals its trailing list or string comment, if any."""
    for statement in ast.parse(code).body:
        source = ast.unparse(statement)
        expected = re.search(r"  # ([\['].*[\]'])$", code.splitlines()[statement.end_lineno - 1])
        if expected and isinstance(statement, ast.Expr):
            value = eval(source, namespace)
            assert (value if isinstance(value, str) else list(value)) == ast.literal_eval(expected[1]), source
        else:
            exec(source, namespace)


@pytest.fixture(scope="module")
def docs_generator():
    return runpy.run_path(ROOT / "scripts" / "generate_docs.py")


@pytest.mark.parametrize(
    "page",
    [page for page in MANUAL_PAGES if get_runnable_blocks(page) and page != RAY_PAGE],
    ids=lambda page: page.stem,
)
def test_page_examples_run_and_return_documented_values(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in get_runnable_blocks(page):
        if language == "python":
            run_python_block(code, namespace)
        for arguments in parse_commands(code):
            assert not app(arguments, standalone_mode=False), arguments


def test_readme_translations_have_equal_code_links_and_numbers():
    def extract_invariants(name):
        text = read_page(name)
        code = [re.sub(r" +# .*", "", code) for _, code in parse_code_blocks(name)]
        links = re.findall(r"\]\((?!README)(.*?)\)", text)
        numbers = re.findall(r"\d[\d,.]*\d|\d", "".join(re.findall(r"^\|.*", text, re.MULTILINE)))
        return code, sorted(links), sorted(numbers)

    assert extract_invariants("README.md") == extract_invariants("README.zh.md")


def test_index_pages_list_every_page_command_and_method():
    expected_entries = {
        "README.md": [f"(docs/{page.name})" for page in ROOT.glob("docs/*.md")],
        "docs/benchmarks/README.md": [f"({page.name})" for page in ROOT.glob("docs/benchmarks/[a-z]*.md")],
        "docs/commands.md": [f"[`{name}`]" for name in get_command(app).commands],
        "docs/methods.md": [f"`{name}`" for name in METHODS],
        "docs/api.md": [f"## `baobian.{name}`" for name in baobian.__all__],
        "CHANGELOG.md": [f"## {baobian.__version__}"],
    }
    for page, entries in expected_entries.items():
        assert [entry for entry in entries if entry not in read_page(page)] == [], page


def test_relative_links_resolve_to_existing_files_and_headings():
    for page in MANUAL_PAGES:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_page(page)):
            linked_path = page.parent / target if target else page
            assert linked_path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", read_page(linked_path), re.MULTILINE)
                anchors = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"


def test_generated_pages_match_docstrings_and_result_files(docs_generator):
    for path, expected_content in docs_generator["render_pages"]():
        assert read_page(path) == expected_content, f"{path.name}: run `python scripts/generate_docs.py`"


def test_benchmark_pages_show_each_result_file_once(docs_generator):
    shown_names = [name for page in MANUAL_PAGES for name in docs_generator["RESULT_BLOCK"].findall(read_page(page))]
    assert sorted(shown_names) == sorted(path.stem for path in ROOT.glob("benchmarks/results/*.json"))
