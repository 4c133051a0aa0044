from ner_core.invoices.candidates import Candidate
from ner_core.invoices.document import Box
from ner_core.invoices.fields import AMOUNT_FIELDS, FIELDS
from ner_core.invoices.parsers import DocumentLocale
from ner_core.invoices.selection import select_fields

VALID_IBAN, INVALID_IBAN = "BE68 5390 0754 7034", "BE68 5390 0754 7035"
TOTAL, NET, VAT = AMOUNT_FIELDS


def select_from_rows(*rows):
    """Select among candidates, each given as its field, text, confidence and line index."""
    candidates = [
        Candidate(field, text, confidence, 1, Box(0, line, 9, line + 1))
        for field, text, confidence, line in rows
    ]
    return select_fields(candidates, DocumentLocale())


def test_field_is_null_below_min_confidence():
    assert select_from_rows(("iban", VALID_IBAN, 0.2, 0)) == dict.fromkeys(FIELDS)


def test_overlapping_candidate_replaces_invalid_iban():
    iban = select_from_rows(("iban", VALID_IBAN[:-5], 0.9, 0), ("iban", VALID_IBAN, 0.05, 0))["iban"]
    assert (iban.value, iban.text, iban.problem) == ("BE68539007547034", VALID_IBAN, None)


def test_distant_low_confidence_candidate_does_not_replace_invalid_iban():
    iban = select_from_rows(("iban", INVALID_IBAN, 0.9, 0), ("iban", VALID_IBAN, 0.05, 5))["iban"]
    assert iban.text == INVALID_IBAN
    assert "checksum" in iban.problem


def test_ambiguous_date_is_replaced_only_by_one_of_its_interpretations():
    ambiguous_row = ("due_date", "02/03/2024", 0.9, 0)
    assert select_from_rows(ambiguous_row, ("due_date", "9 May 2024", 0.8, 1))["due_date"].problem
    assert (
        select_from_rows(ambiguous_row, ("due_date", "2 March 2024", 0.8, 1))["due_date"].value
        == "2024-03-02"
    )


def test_sum_selects_total_over_amount_due():
    fields = select_from_rows(
        (TOTAL, "21.00", 0.9, 0), (TOTAL, "121.01", 0.3, 1), (NET, "100", 0.9, 2), (VAT, "21", 0.9, 3)
    )
    assert (fields[TOTAL].value, fields[TOTAL].problem) == ("121.01", None)


def test_sum_resolves_decimal_separator_and_accepts_low_confidence_vat():
    fields = select_from_rows((TOTAL, "1.210", 0.9, 0), (NET, "1000", 0.9, 1), (VAT, "210", 0.2, 2))
    assert [fields[name].value for name in AMOUNT_FIELDS] == ["1210.00", "1000.00", "210.00"]


def test_amounts_that_do_not_add_up_are_flagged():
    rows = [(TOTAL, "130", 0.9, 0), (TOTAL, "121", 0.001, 1), (NET, "100", 0.9, 2), (VAT, "21", 0.9, 3)]
    fields = select_from_rows(*rows)
    assert fields[TOTAL].value == "130.00"
    assert all("do not add up" in fields[name].problem for name in AMOUNT_FIELDS)


def test_expected_field_accepts_and_flags_low_confidence_candidate():
    fields = select_from_rows(("invoice_date", "9 May 2024", 0.2, 0), ("due_date", "9 June 2024", 0.2, 1))
    assert fields["due_date"] is None
    assert fields["invoice_date"].value == "2024-05-09" and "unsure" in fields["invoice_date"].problem


def test_topmost_invoice_number_is_selected():
    rows = [
        ("invoice_number", "A-17", 0.99, 9),
        ("invoice_number", "C-2", 0.8, 1),
        ("invoice_number", "X1", 0.3, 0),
    ]
    assert select_from_rows(*rows)["invoice_number"].value == "C-2"


def test_implausible_code_is_rejected():
    assert select_from_rows(
        ("iban", "T36200000110001", 0.9, 0), ("communication", "FA06/2015", 0.9, 1)
    ) == dict.fromkeys(FIELDS)


def test_rounded_total_below_unrounded_total_is_selected():
    assert select_from_rows((TOTAL, "31.47", 0.9, 0), (TOTAL, "31.45", 0.7, 1))[TOTAL].value == "31.45"
    assert select_from_rows((TOTAL, "31.47", 0.9, 0), (TOTAL, "31.00", 0.7, 1))[TOTAL].value == "31.47"


def test_total_candidate_is_used_as_net_if_sum_holds():
    fields = select_from_rows((TOTAL, "100.00", 0.9, 0), (VAT, "21.00", 0.9, 1), (TOTAL, "121.00", 0.8, 2))
    assert [fields[name].value for name in AMOUNT_FIELDS] == ["121.00", "100.00", "21.00"]


def test_untaxed_total_is_not_used_as_net():
    assert select_from_rows((TOTAL, "100.00", 0.9, 0), (VAT, "0.00", 0.9, 1))[NET] is None


def test_sum_with_implausible_tax_rate_is_rejected():
    rows = [
        (NET, "60.00", 0.5, 0),
        (VAT, "40.00", 0.8, 1),
        (TOTAL, "100.00", 0.6, 2),
        (TOTAL, "112.00", 0.9, 3),
    ]
    assert select_from_rows(*rows)[TOTAL].value == "112.00"


def test_topmost_rule_ignores_much_lower_confidence():
    rows = [("invoice_number", "94523", 0.6, 0), ("invoice_number", "A-17", 0.9, 5)]
    assert select_from_rows(*rows)["invoice_number"].value == "A-17"


def test_sum_of_one_tax_rate_does_not_replace_larger_total():
    rows = [(NET, "12.96", 0.9, 0), (VAT, "0.78", 0.9, 1), (TOTAL, "13.74", 0.3, 2), (TOTAL, "53.14", 0.9, 3)]
    assert select_from_rows(*rows)[TOTAL].value == "53.14"


def test_seller_without_number_date_or_total_is_flagged():
    seller_row = ("seller_name", "Dear Dana", 0.9, 0)
    assert "invoice?" in select_from_rows(seller_row)["seller_name"].problem
    assert select_from_rows(seller_row, (TOTAL, "5.00", 0.9, 1))["seller_name"].problem is None
