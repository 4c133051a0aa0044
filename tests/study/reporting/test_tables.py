from pathlib import Path

from ner_core.study.reporting import tables


def test_replace_rows_escapes_spreadsheet_formula_but_not_negative_number():
    row = dict.fromkeys(tables.COLUMNS["claims.csv"], "") | {"corpus": "=HYPERLINK(1)", "effect": -1.5}
    tables.replace_rows(Path("claims.csv"), "", [tuple(row.values())])
    assert Path("claims.csv").read_text().splitlines()[1] == ",,'=HYPERLINK(1),,,,,-1.5,,,"
