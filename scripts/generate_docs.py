"""Regenerate docs/api.md from docstrings, and the tables in docs/benchmarks from benchmarks/results."""

import inspect
import json
import re
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import baobian

ROOT = Path(__file__).resolve().parents[1]
RESULTS_DIRECTORY = ROOT / "benchmarks" / "results"
RESULT_BLOCK = re.compile(r"<!-- result: ([\w-]+) -->\n.*?<!-- end -->", re.DOTALL)

# Every documented name, with its documented methods.
PUBLIC_API = {
    **{f"baobian.{name}": "" for name in ("train", "load")},
    "baobian.Model": "predict predict_proba predict_rating predict_rating_proba assess assess_with_ratings "
    "estimate_shares aspects mentions explain at_precision perplexities save",
    **{f"baobian.{name}": "" for name in ("extract_opinions", "Opinion")},
    "baobian.adjust": "",
    "baobian.Corrector": "adjust_model assess_rows select_rows estimate_gain",
    "baobian.stats.gain.GainEstimate": "",
    "baobian.SentimentClassifier": "fit predict predict_proba",
    "baobian.Tfidf": "fit transform",
    "baobian.Doc2Vec": "fit transform",
    **{f"baobian.{name}": "" for name in ("label_frame", "report", "audit", "PseudoGradientSampler", "BaobianError")},
    "baobian.insight.evaluation.evaluate": "",
    "baobian.tuning.search.tune": "",
    "baobian.model.annotation.Annotator": "",
    "baobian.cluster.folders.FileLabeller": "",
    "baobian.cluster.folders.label_folder": "",
    "baobian.cluster.labelling.on_ray": "",
    "baobian.cluster.session.connect": "",
    "baobian.cluster.trials.RayRunner": "",
}
API_INTRODUCTION = f"""\
# API reference

<!-- Generated from docstrings by scripts/generate_docs.py. Do not edit. -->

The public Python API of baobian {baobian.__version__}. Other names are internal and may change in any release.
[Python](python.md) has examples.
"""


def format_docstring(docstring: str) -> str:
    """Convert the sections of a Google-style docstring to Markdown."""

    def format_section(match: re.Match[str]) -> str:
        title, body = match[1], textwrap.dedent(match[2]).strip()
        if title.startswith("Example"):
            body = f"```pycon\n{body}\n```"
        elif title in ("Args", "Attributes", "Raises"):
            body = re.sub(r"^(\S[^:\n]*):", r"- `\1`:", re.sub(r"\n +", " ", body), flags=re.MULTILINE)
        return f"**{title}**\n\n{body}\n\n"

    return re.sub(r"^(\w+):\n((?: {4}.*\n|\n)+)", format_section, docstring + "\n", flags=re.MULTILINE).strip()


def format_signature(name: str, function: Any) -> str:
    """Return the call signature of `function` under `name`, without `self`."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    return_annotation = signature.empty if inspect.isclass(function) else signature.return_annotation
    signature = signature.replace(parameters=parameters, return_annotation=return_annotation)
    text = signature.format(max_width=100 - len(name), quote_annotation_strings=False)
    return name + re.sub(r"<(?:function |class ')(\w+)[^>]*>", r"\1", text)


def render_api_entry(heading: str, name: str, value: Any, has_signature: bool = True) -> str:
    """Return the Markdown section of one function or class.

    Raises:
        ValueError: If `value` has no docstring.
    """
    if not (docstring := inspect.getdoc(value)):
        raise ValueError(f"{name} is public and has no docstring.")
    signature = f"```text\n{format_signature(name, value)}\n```\n\n" if has_signature else ""
    return f"{heading} `{name}`\n\n{signature}{format_docstring(docstring)}\n"


def render_api_reference() -> str:
    """Return the content of docs/api.md."""
    sections = [API_INTRODUCTION]
    for dotted_name, member_names in PUBLIC_API.items():
        module_name, _, name = dotted_name.rpartition(".")
        value = resolve_name(f"{module_name}:{name}")
        # A Model comes from `train` or `load`, so its constructor is not public.
        sections.append(render_api_entry("##", dotted_name, value, has_signature=value is not baobian.Model))
        for member_name in member_names.split():
            sections.append(render_api_entry("###", f"{name}.{member_name}", getattr(value, member_name)))
    return "\n".join(sections)


def render_result_block(match: re.Match[str]) -> str:
    """Return the Markdown table and provenance of the result file that a RESULT_BLOCK match names."""
    result = json.loads((RESULTS_DIRECTORY / f"{match[1]}.json").read_text("utf-8"))
    rows = [result["header"], ["---"] * len(result["header"]), *result["rows"]]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    provenance = f"`{result['command']}` · {result['software']} · {result['hardware']}"
    return f"<!-- result: {match[1]} -->\n{table}\n\n<sub>{provenance}</sub>\n<!-- end -->"


def render_pages() -> Iterator[tuple[Path, str]]:
    """Yield the path and up-to-date content of every generated page."""
    yield ROOT / "docs" / "api.md", render_api_reference()
    for path in sorted(ROOT.glob("docs/benchmarks/*.md")):
        yield path, RESULT_BLOCK.sub(render_result_block, path.read_text("utf-8"))


if __name__ == "__main__":
    for page_path, content in render_pages():
        page_path.write_text(content, "utf-8", newline="\n")
