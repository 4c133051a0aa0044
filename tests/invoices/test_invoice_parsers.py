import csv
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ner_core.invoices.fields import FIELDS
from ner_core.invoices.generator import formatting
from ner_core.invoices.generator.template import Template
from ner_core.invoices.parsers import DocumentLocale, infer_locale, parse_value

VALUES_PATH = Path(__file__).parents[3] / "shared/inputs/values.csv"


@pytest.mark.skipif(not VALUES_PATH.exists(), reason="the table of printed values is absent")
def test_parse_value_matches_reference_table():
    for row in csv.DictReader(VALUES_PATH.read_text(encoding="utf-8").splitlines()):
        field = {"date": "due_date", "amount": "total_vat"}.get(row["field"], row["field"])
        value = parse_value(field, row["printed"], DocumentLocale.from_language(row["language"]))
        assert ("ambiguous" if value.problem else value.value) == row["expected"], row


@pytest.mark.parametrize(
    ("field", "text", "expected"),
    [
        ("invoice_date", "mar. 4 avril 2023", "2023-04-04"),
        ("invoice_date", "2O24-O5-l7", "2024-05-17"),
        ("invoice_date", "2024-05-17T09:30:00Z", "2024-05-17"),
        ("invoice_date", "20240517", "2024-05-17"),
        ("invoice_date", "04/04/2024", "2024-04-04"),
        ("invoice_date", "17.05.202 4", "2024-05-17"),
        ("total_vat", "Rs. 1,23,456.70", "123456.70"),
        ("total_vat", "1,234,567", "1234567.00"),
        ("total_vat", "-$0.00", "0.00"),
        ("total_vat", "US$1O.5", "10.50"),
        ("total_vat", ".99", "0.99"),
        ("iban", "BE68 5390\n0754 7O34", "BE68539007547034"),
        ("communication", "RF18 5390 0754 7034", "RF18539007547034"),
        ("communication", "+++090 1 9337/55493+++", "+++090/9337/55493+++"),
        ("invoice_number", "N° 2024/17.", "2024/17"),
        ("invoice_number", "#NO-17", "NO-17"),
        ("seller_name", "Verlu\nTrading Ltd.,", "Verlu Trading Ltd."),
        ("seller_address", "Dam 1,\n1000 Ixum · Nederland", "Dam 1, 1000 Ixum, Nederland"),
    ],
)
def test_parse_value_normalises_valid_text(field, text, expected):
    value = parse_value(field, text, DocumentLocale())
    assert (value.value, value.problem) == (expected, None)


@pytest.mark.parametrize(
    ("field", "text", "problem"),
    [
        ("due_date", "02/03/2024", "2024-03-02 or 2024-02-03"),
        ("due_date", "31.02.2024", "not a whole date"),
        ("due_date", "3 jui 2024", "not a whole date"),
        ("total_vat", "2,500", "2500.00 or 2.50"),
        ("total_vat", "1.2.3", "not an amount"),
        ("total_vat", "1.234.56", "not an amount"),
        ("total_vat", "21%", "not an amount"),
        ("total_vat", "0.1234", "more than two decimals"),
        ("iban", "BE68539007547035", "checksum"),
        ("iban", "BE685390075470341", "16 characters"),
        ("iban", "DE98ZZZ09999999999", "22 characters"),
        ("communication", "RF19 5390 0754 7034", "checksum"),
    ],
)
def test_parse_value_returns_invalid_or_ambiguous_text_unchanged(field, text, problem):
    value = parse_value(field, text, DocumentLocale())
    assert value.value == text
    assert problem in value.problem


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Invoice date 02/03/2024", None),
        ("Invoice date 02/03/2024 due 02/17/2024", False),
        ("Facture du 02/03/2024, livrée le 01/28/2024", False),
        ("Facture du 02/03/2024", True),
        ("Invoice date 02/03/2024, paid on 2 March 2024", True),
        ("Invoice date 02/03/2024 due 02/10/2024, terms net 7", False),
        ("Invoice date 02/03/2024 Ixum, OR 97000", False),
        ("Invoice date 02/03/2024 amount £5", True),
        ("Invoice date 02/03/2024 amount £5 Ixum, OR 97000", None),
        ("Invoice date 02/03/2024 due 02/17/2024 sent 17/02/2024", None),
    ],
)
def test_infer_locale_finds_date_order(text, expected):
    assert infer_locale(text).is_day_first is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Invoice amount 12,50 of 03.04.2024", ","), ("Rechnung Betrag 1'200.50", "."), ("1.250", None)],
)
def test_infer_locale_finds_decimal_separator(text, expected):
    assert infer_locale(text).decimal_separator == expected


@given(st.sampled_from(FIELDS), st.text() | st.text("0123456789.,-/ €Ol²٣RFBE"))
def test_parse_value_never_raises(field, text):
    parse_value(field, text, infer_locale(text))


@given(st.integers(0, 9999), st.dates(date(1990, 1, 1), date(2060, 1, 1)), st.integers(-(10**9), 10**9))
def test_formatted_dates_and_amounts_round_trip(template_id, due_date, cents):
    template = Template(template_id)
    assert (
        due_date.isoformat()
        in parse_value(
            "due_date", formatting.format_date(template, due_date), DocumentLocale()
        ).interpretations
    )
    amount = parse_value("total_vat", formatting.format_amount(template, cents), DocumentLocale())
    assert f"{cents / 100:.2f}" in amount.interpretations


@pytest.mark.parametrize(
    ("other_dates", "expected"),
    [("", "2024-03-05"), ("2024-25-06", "2024-05-03"), ("2024-25-06 2024-01-31", "2024-03-05")],
)
def test_year_day_month_order_requires_unambiguous_date(other_dates, expected):
    assert (
        parse_value("due_date", "2024-03-05", infer_locale(f"Due 2024-03-05 {other_dates}")).value == expected
    )
