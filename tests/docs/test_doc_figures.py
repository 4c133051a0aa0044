"""Each figure in the README and docs equals its source, at the precision that the page shows.

figure_sources.py maps the figures to their sources. Run this file as a script to update the pages.
"""

import re

import pytest
from figure_sources import FIGURES_BY_PAGE, ROOT, UNCHECKED

# Not the digits of a name, such as BC2GM or CoNLL-2003.
NUMBER = re.compile(r"(?<![\w.,+−-])([+−]?\d+(?:,\d{3})*(?:\.\d+)?)(?!\w|[.,]\d)")
WORD_CELL = re.compile(r"\| ([a-z, ]+) \|")
NUMERIC_CELL = re.compile(r"(?<=\| )[+−]?\d(?:[\d.,%()+− ]|to)*(?= \|)")


def format_like(value, shown):
    """Format `value` with the decimals, sign and thousands separator of the text `shown`."""
    if isinstance(value, str):
        return value
    sign = "+" if shown[0] in "+−" else ""
    separator = "," if "," in shown else ""
    return f"{value:{sign}{separator}.{len(shown.partition('.')[2])}f}".replace("-", "−")


def locate_figures(text, figures):
    """Yield the match in `text` of each value of `figures`, and that value."""
    for anchor, values in figures:
        matches = list(re.finditer(r"\s+".join(map(re.escape, anchor.split())), text))
        assert len(matches) == 1, f"the anchor {anchor!r} occurs {len(matches)} times"
        offset = matches[0].end()
        for value in values:
            match = (WORD_CELL if isinstance(value, str) else NUMBER).search(text, offset)
            assert match, f"the anchor {anchor!r} is followed by fewer than {len(values)} values"
            offset = match.end()
            yield match, value


def update_figures(text, figures):
    """Return `text` with the current values of `figures`."""
    for match, value in sorted(locate_figures(text, figures), key=lambda pair: -pair[0].start()):
        if value is not UNCHECKED:
            text = text[: match.start(1)] + format_like(value, match[1]) + text[match.end(1) :]
    return text


def find_unmapped_rows(text, figures):
    """Return the table rows of `text` that have a numeric cell with a number that `figures` lack."""
    mapped_offsets = {match.start() for match, _ in locate_figures(text, figures)}
    line_numbers = {
        text.count("\n", 0, cell.start())
        for cell in NUMERIC_CELL.finditer(text)
        if any(number.start() not in mapped_offsets for number in NUMBER.finditer(text, *cell.span()))
    }
    return [text.splitlines()[line_number] for line_number in sorted(line_numbers)]


@pytest.mark.parametrize("page", FIGURES_BY_PAGE)
def test_figures_equal_their_sources(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    assert text == update_figures(text, FIGURES_BY_PAGE[page]()), (
        "run `python tests/docs/test_doc_figures.py`"
    )


@pytest.mark.parametrize("page", FIGURES_BY_PAGE)
def test_every_numeric_table_cell_has_a_source(page):
    assert find_unmapped_rows((ROOT / page).read_text(encoding="utf-8"), FIGURES_BY_PAGE[page]()) == []


def test_update_figures_keeps_each_format():
    text = "| a | BC2GM, CoNLL-2003 | +0.10 (−1 to 2,000) | 7 | holds |\nIt is\n3.5 times as fast."
    figures = [("| a |", [-0.256, 0.4, 12345.6, UNCHECKED, "not supported"]), ("It is", [4])]
    expected = (
        "| a | BC2GM, CoNLL-2003 | −0.26 (+0 to 12,346) | 7 | not supported |\nIt is\n4.0 times as fast."
    )
    assert update_figures(text, figures) == expected


def test_find_unmapped_rows_reports_extra_cells_and_rows():
    text = "| a | 1.0 |\n| b | 2.0 | 3 |\n| c | 4 (1 to 5) |\n| d | 100 MB |"
    assert find_unmapped_rows(text, [("| a |", [1]), ("| b |", [2])]) == text.splitlines()[1:3]


if __name__ == "__main__":
    for page, list_figures in FIGURES_BY_PAGE.items():
        path = ROOT / page
        path.write_text(update_figures(path.read_text(encoding="utf-8"), list_figures()), encoding="utf-8")
