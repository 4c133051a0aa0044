"""Tasks give a run its examples and its scoring. Only `invoice_task` imports the invoice libraries."""

from typing import Any

from ner_core.data.corpus import Corpus
from ner_core.study.tasks.protocol import Task
from ner_core.study.tasks.text_task import TextTask


def build_task(description: dict[str, Any]) -> Task:
    """Return the task whose `describe` gave `description`. A corpus must be bundled or in the catalogue."""
    if "generator" in description:
        from ner_core.study.tasks.invoice_task import InvoiceTask

        return InvoiceTask(tuple(description["fields"]), description["total"])
    return TextTask(Corpus(description["name"], description.get("limit")))
