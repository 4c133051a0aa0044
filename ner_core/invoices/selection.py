"""Selecting a value for each field from scored candidates, by confidence, checksums and net + VAT = total."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from ner_core.invoices.candidates import Candidate
from ner_core.invoices.document import Box
from ner_core.invoices.fields import AMOUNT_FIELDS, FIELDS
from ner_core.invoices.parsers import DocumentLocale, ParsedValue, parse_value
from ner_core.invoices.parsers.codes import is_plausible_value

MIN_CONFIDENCE = 0.5
_MIN_EXPECTED_FIELD_CONFIDENCE = 0.05
_MIN_CONFIDENCE_RATIO = 0.8  # to the best candidate's confidence, for a candidate to compete with it

# The tagger sees one segment at a time, so these two rules supply the document's context. Nearly every
# invoice has the expected fields. Its own number and date are above those of the documents that it cites.
_EXPECTED_FIELDS = ("invoice_number", "invoice_date", "total_inclusive", "seller_name", "seller_address")
_TOPMOST_FIELDS = ("invoice_number", "invoice_date")

_SUM_TOLERANCE = Decimal("0.02")  # for rounding by line, by tax rate or to a coin
_CASH_ROUNDING_UNIT = Decimal("0.05")
_MAX_TAX_RATE = Decimal("0.3")
_SUM_LIKELIHOOD_RATIO = 20.0  # multiplies the likelihood of three amounts that add up
_MAX_AMOUNTS_PER_FIELD = 6  # in the search for a sum
_SWAPPED_FIELD_PENALTY = 0.25  # multiplies the confidence of a total that is used as the net, or the reverse


@dataclass(frozen=True)
class ExtractedField:
    """The selected value of a field. The attributes are the keys of the JSON output."""

    value: str  # normalised; as printed if it is invalid or ambiguous
    text: str  # as printed
    confidence: float
    page: int
    box: Box
    problem: str | None  # why the value is doubtful


type Fields = dict[str, ExtractedField | None]


class _ParsedCandidate(NamedTuple):
    candidate: Candidate
    parsed: ParsedValue

    @property
    def confidence(self) -> float:
        return self.candidate.confidence

    @property
    def amount(self) -> Decimal:
        """The value of an amount field that has no problem."""
        return Decimal(self.parsed.value)

    def with_problem(self, problem: str) -> _ParsedCandidate:
        return self._replace(parsed=replace(self.parsed, problem=problem))

    def to_field(self) -> ExtractedField:
        candidate, parsed = self
        return ExtractedField(
            parsed.value, candidate.text, candidate.confidence, candidate.page, candidate.box, parsed.problem
        )


type _Options = dict[str, list[_ParsedCandidate]]  # for each field, by descending confidence
type _Selection = dict[str, _ParsedCandidate | None]


def select_fields(candidates: Iterable[Candidate], locale: DocumentLocale) -> Fields:
    """Return the value of each field among one document's `candidates`, which are parsed under `locale`."""
    options: _Options = {field: [] for field in FIELDS}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.confidence):
        parsed = parse_value(candidate.field, candidate.text, locale)
        options[candidate.field].append(_ParsedCandidate(candidate, parsed))
    selection = {field: _select_best(field, options[field]) for field in FIELDS}
    selection |= _reconcile_amounts(selection, options)
    selection["total_inclusive"] = _prefer_rounded_total(
        selection["total_inclusive"], options["total_inclusive"]
    )
    if not any(selection[field] for field in ("invoice_number", "invoice_date", "total_inclusive")):
        for field in ("seller_name", "seller_address"):
            if option := selection[field]:
                selection[field] = option.with_problem(
                    "no number, date or total was found; is it an invoice?"
                )
    return {field: option.to_field() if option else None for field, option in selection.items()}


def _select_best(field: str, options: list[_ParsedCandidate]) -> _ParsedCandidate | None:
    if not options:
        return None
    if options[0].confidence < MIN_CONFIDENCE:
        return _select_low_confidence(options) if field in _EXPECTED_FIELDS else None
    if field in _TOPMOST_FIELDS:
        min_confidence = max(MIN_CONFIDENCE, _MIN_CONFIDENCE_RATIO * options[0].confidence)
        options = sorted(options, key=lambda option: _get_position_key(option.candidate, min_confidence))
    # A low-confidence candidate must overlap the first: another party's valid IBAN must not replace the
    # seller's mistyped one.
    eligible = [
        option
        for option in options
        if option.confidence >= MIN_CONFIDENCE or _is_overlapping(option.candidate, options[0].candidate)
    ]
    best = next((option for option in eligible if option.parsed.interpretations), options[0])
    if not best.parsed.interpretations and not is_plausible_value(field, best.parsed.value):
        return None
    # An ambiguous value may also be printed in an unambiguous format.
    for option in eligible:
        if not option.parsed.problem and option.parsed.value in best.parsed.interpretations:
            return option
    return best


def _select_low_confidence(options: list[_ParsedCandidate]) -> _ParsedCandidate | None:
    for option in options:
        if option.confidence >= _MIN_EXPECTED_FIELD_CONFIDENCE and option.parsed.interpretations:
            return option.with_problem(option.parsed.problem or "the model is unsure of it")
    return None


def _get_position_key(candidate: Candidate, min_confidence: float = MIN_CONFIDENCE) -> tuple[float, float]:
    """Return a key that sorts from the top down, with single characters and low confidences last."""
    if candidate.confidence >= min_confidence and sum(map(str.isalnum, candidate.text)) > 1:
        return candidate.page, candidate.box.top
    return math.inf, 0


def _is_overlapping(first: Candidate, second: Candidate) -> bool:
    return (
        first.page == second.page
        and first.box.left < second.box.right
        and second.box.left < first.box.right
        and first.box.top < second.box.bottom
        and second.box.top < first.box.bottom
    )


def _reconcile_amounts(selection: _Selection, options: _Options) -> _Selection:
    """Return the changes to the total, net and VAT of `selection`.

    The likeliest three `options` that add up replace them, unless the selected ones are far likelier.
    Selected amounts that remain and do not add up get a problem.
    """
    selected = [option for field in AMOUNT_FIELDS if (option := selection[field])]
    totals, nets, vats = (options[field] for field in AMOUNT_FIELDS)
    triples = product(
        _list_distinct_amounts(totals, nets),
        _list_distinct_amounts(nets, totals),
        _list_distinct_amounts(vats, []),
    )
    sums = [
        (total, net, vat)
        for total, net, vat in triples
        if _is_plausible_sum(total, net, vat) and not _is_partial_total(total, selection["total_inclusive"])
    ]
    if sums and selected:
        best_sum = max(sums, key=_compute_likelihood)
        if _compute_likelihood(best_sum) * _SUM_LIKELIHOOD_RATIO >= _compute_likelihood(selected):
            return dict(zip(AMOUNT_FIELDS, best_sum, strict=True))
    valid = [option for option in selected if not option.parsed.problem]
    if len(valid) < len(AMOUNT_FIELDS) or _is_sum(*valid):
        return {}
    total, net, vat = (option.parsed.value for option in valid)
    problem = f"net {net} and VAT {vat} do not add up to the total {total}"
    return {field: option.with_problem(problem) for field, option in zip(AMOUNT_FIELDS, valid, strict=True)}


def _prefer_rounded_total(
    total: _ParsedCandidate | None, options: list[_ParsedCandidate]
) -> _ParsedCandidate | None:
    """Return the option that repeats `total` further down after cash rounding, or else `total`."""
    if not total or total.parsed.problem:
        return total
    for option in options:
        if option.confidence < MIN_CONFIDENCE or option.parsed.problem:
            continue
        is_below = _get_position_key(option.candidate) > _get_position_key(total.candidate)
        if is_below and 0 < abs(option.amount - total.amount) < _CASH_ROUNDING_UNIT:
            return option
    return total


def _list_distinct_amounts(
    options: list[_ParsedCandidate], other_field_options: list[_ParsedCandidate]
) -> list[_ParsedCandidate]:
    """Return the best option for each distinct amount. An ambiguous option counts once per interpretation."""
    penalized_options = []
    for candidate, parsed in other_field_options:
        confidence = round(candidate.confidence * _SWAPPED_FIELD_PENALTY, 4)
        penalized_options.append(_ParsedCandidate(replace(candidate, confidence=confidence), parsed))
    best_by_amount: dict[str, _ParsedCandidate] = {}
    for candidate, parsed in sorted(options + penalized_options, key=lambda option: -option.confidence):
        for amount in parsed.interpretations:
            has_two_decimals = amount[-3] == "."
            if has_two_decimals:
                best_by_amount.setdefault(amount, _ParsedCandidate(candidate, ParsedValue(amount)))
    return list(best_by_amount.values())[:_MAX_AMOUNTS_PER_FIELD]


def _compute_likelihood(options: Iterable[_ParsedCandidate]) -> float:
    return math.prod(option.confidence for option in options)


def _is_plausible_sum(total: _ParsedCandidate, net: _ParsedCandidate, vat: _ParsedCandidate) -> bool:
    is_swapped = total.candidate.field != "total_inclusive" or net.candidate.field != "total_exclusive"
    if is_swapped and not vat.amount:  # without tax, any total would also add up as the net
        return False
    return abs(vat.amount) <= _MAX_TAX_RATE * abs(net.amount) and _is_sum(total, net, vat)


def _is_partial_total(total: _ParsedCandidate, selected_total: _ParsedCandidate | None) -> bool:
    """Return whether a confident `selected_total` exceeds `total`: the amounts of one tax rate add up too."""
    if not selected_total or selected_total.parsed.problem:
        return False
    if selected_total.confidence < max(MIN_CONFIDENCE, _MIN_CONFIDENCE_RATIO * total.confidence):
        return False
    return abs(total.amount) < abs(selected_total.amount) - _CASH_ROUNDING_UNIT


def _is_sum(total: _ParsedCandidate, net: _ParsedCandidate, vat: _ParsedCandidate) -> bool:
    return abs(net.amount + vat.amount - total.amount) <= _SUM_TOLERANCE
