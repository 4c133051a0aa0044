"""The report of one `ner study` command: a single HTML page that loads nothing from the network."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jinja2
import nbformat
import pandas as pd
from nbconvert import HTMLExporter

from ner_core.files import write_text
from ner_core.study.reporting.summary import PROFILE_DESCRIPTIONS, format_claims

STUDY_TITLE = "Two NER papers, replicated"  # for all notebooks
SELECTION_TITLE = "A report from ner-core"  # for notebooks that the user names
# Every release's report contains one of these, which permits overwriting it.
REPORT_MARKERS = [f"<title>{title}</title><style>".encode() for title in (STUDY_TITLE, SELECTION_TITLE)]
_TEMPLATE_PATH = Path(__file__).with_name("report.html.jinja")


class _Section(NamedTuple):
    name: str
    error: str | None
    html: str


def write_report(
    path: Path, title: str, profile: str, errors: Mapping[Path, str | None], claims: pd.DataFrame
) -> None:
    """Write the report `title` of a study under `profile` to `path`.

    `errors` has the path of each executed notebook with its error or None. `claims` has their claims.
    """
    exporter = HTMLExporter(
        template_name="basic", exclude_input=True, exclude_output_prompt=True, exclude_anchor_links=True
    )
    sections = []
    for notebook_path, error in errors.items():
        html = ""
        if notebook_path.exists():
            html, _ = exporter.from_notebook_node(nbformat.read(notebook_path, 4))
        sections.append(_Section(notebook_path.stem, error, html))
    template = jinja2.Template(
        _TEMPLATE_PATH.read_text(encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = template.render(
        title=title,
        profile=profile,
        profile_description=PROFILE_DESCRIPTIONS[profile],
        sections=sections,
        claims=format_claims(claims).to_dict("records"),
    )
    write_text(path, page)
