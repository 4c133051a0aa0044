"""The fields of an invoice."""

DATE_FIELDS = ("invoice_date", "due_date")
AMOUNT_FIELDS = ("total_inclusive", "total_exclusive", "total_vat")
FIELDS = (
    "iban",
    "invoice_number",
    *DATE_FIELDS,
    *AMOUNT_FIELDS,
    "communication",
    "seller_name",
    "seller_address",
)

# The correct normalised values of each field. An absent field has none, and an unknown field has no key.
type GroundTruth = dict[str, tuple[str, ...]]
