"""Invoice field extraction. `extractor` runs the stages, and docs/invoices.md lists them."""
