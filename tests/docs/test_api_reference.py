"""docs/api.md lists names that exist, with their real parameters, and every link in the docs resolves."""

import annotationlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import ner_core

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    "data/README.md",
    *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")),
]


def read_documented_names():
    """Return the parameter list of each qualified name in docs/api.md, or "" if it shows none."""
    sections = re.split(r"^## `(.+)`$", (ROOT / "docs/api.md").read_text(encoding="utf-8"), flags=re.M)[1:]
    return {
        f"{module}.{name}": parameters
        for module, text in zip(sections[::2], sections[1::2], strict=True)
        for name, parameters in re.findall(r"^\| `([\w.]+)(\(.*?\))?` \|", text, re.M)
    }


def format_parameters(function):
    """Return the signature of `function` without `self`, annotations and defaults."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    parameters = [
        inspect.Parameter(name, parameter.kind)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    return str(inspect.Signature(parameters))


DOCUMENTED_NAMES = read_documented_names()


def test_reference_lists_all_exported_names():
    assert {f"ner_core.{name}" for name in ner_core.__all__} <= DOCUMENTED_NAMES.keys()


@pytest.mark.parametrize("name", DOCUMENTED_NAMES)
def test_documented_name_exists_with_its_parameters(name):
    member = pkgutil.resolve_name(name)
    if DOCUMENTED_NAMES[name]:
        assert format_parameters(member) == DOCUMENTED_NAMES[name]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_relative_links_resolve(page):
    path = ROOT / page
    for target, fragment in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")
    ):
        linked_path = path.parent / target if target else path
        assert linked_path.exists(), target
        if fragment:
            headings = re.findall(r"^#+ (.*)", linked_path.read_text(encoding="utf-8").lower(), re.M)
            assert fragment in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], (
                target
            )
