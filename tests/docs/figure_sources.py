"""The source of each measured figure in the README and docs.

Each page has a function that yields `(anchor, values)`. The anchor is text that occurs once in the page, and
`values` are the numbers that follow it, in order. A string is the next table cell that holds only words, and
`UNCHECKED` skips a number that has no source file.

After a source changes, `python tests/docs/test_doc_figures.py` updates the pages.
"""

import json
from pathlib import Path

import pandas as pd

from ner_core.text.train import MAX_LABELS

ROOT = Path(__file__).parents[2]
UNCHECKED = None


def select_row(table, **conditions):
    """Return the one row of the data frame `table` whose columns have the values `conditions`."""
    rows = table[(table[list(conditions)] == pd.Series(conditions)).all(axis=1)]
    assert len(rows) == 1, f"{len(rows)} rows match {conditions}"
    return rows.iloc[0]


def get_result(**conditions):
    return select_row(pd.read_csv(ROOT / "figures/results.csv"), **conditions)


def get_claim(claim, corpus):
    """Return the paper's effect if it has one, our effect with its interval, and the verdict."""
    row = select_row(pd.read_csv(ROOT / "figures/claims.csv"), claim=claim, corpus=corpus)
    return row[["paper_effect", "effect", "low", "high", "verdict"]].dropna().tolist()


def read_benchmark(name, section="rows"):
    return pd.DataFrame(json.loads((ROOT / f"data/benchmarks/{name}.json").read_text())[section])


def get_statistic(name, corpus):
    """Return the value of the one committed statistic `name` of `corpus`."""
    records = (json.loads(path.read_text()) for path in ROOT.glob("data/records/fact-*.json"))
    (value,) = (
        record["value"] for record in records if record["about"][0] == name and corpus in str(record["about"])
    )
    return value


def list_readme_figures():
    for anchor, claim, corpus in [
        ("beats early combination |", "Delayed beats early, with the CNN", "conll2003"),
        ("A gazetteer helps |", "A dictionary helps", "conll2003"),
        ("we substitute BERT |", "ELMo's substitute helps delayed-lstm-dict", "conll2003"),
        ("Character features help, on BC2GM |", "Characters help", "bc2gm"),
        ("Frozen BERT helps, on BC2GM |", "BERT helps", "bc2gm"),
        ("only the output layer is trained |", "TL-A helps, at 10%", "bionlp09"),
        ("above the embeddings are trained |", "TL-B helps, at 10%", "bionlp09"),
        ("(our addition) |", "Full fine-tuning helps (ours), at 10%", "bionlp09"),
        ("due-date tagger,", "TL-B helps character-due_date, at 10%", "generated"),
        ("due-date segment classifier,", "TL-B helps filter-due_date, at 10%", "generated"),
    ]:
        yield anchor, get_claim(claim, corpus)
    delayed, early = (
        get_result(system=f"{fusion}-cnn-paper", metric="f1") for fusion in ("delayed", "early")
    )
    yield "200 epochs |", [delayed["paper"] - early["paper"], delayed["mean"] - early["mean"]]

    for anchor, system, corpus, fraction in [
        ("| BioNLP09, a tenth of the labels |", "best-contextual", "bionlp09", 10),
        ("| BioNLP09, all labels |", "best-contextual", "bionlp09", 100),
        ("| BC2GM | frozen BERT |", "best-contextual", "bc2gm", 100),
        ("| CoNLL-2003, static vectors |", "best-static", "conll2003", 100),
        ("| CoNLL-2003, with an encoder |", "best-contextual", "conll2003", 100),
    ]:
        row = get_result(system=system, corpus=corpus, fraction=fraction, metric="f1")
        yield anchor, [row["paper"], row["mean"]]

    speedups = read_benchmark("training").groupby("way")["times plain"].agg(["min", "max"])
    yield "On two cores, training is", [*speedups.loc["one run"], *speedups.loc["a set of runs"]]
    our_rate, spacy_rate = read_benchmark("tagging")["tokens a second"]
    yield "Tagging is", [our_rate / spacy_rate]


def list_own_data_figures():
    model_cells = {"gene": "`gene`", "from gene": "`--from gene`", "from scratch": "from scratch"}
    for corpus, model, *scores in read_benchmark("own-data").itertuples(index=False):
        yield f"| {corpus} | {model_cells[model]} |", scores
    for layout, f1 in read_benchmark("own-data", "layouts").itertuples(index=False):
        yield f"| {layout} |", [f1]
    yield "| entity types |", [MAX_LABELS]


def list_feature_figures():
    coverage = get_statistic("coverage", "conll2003")
    for tag in "BI":
        yield f"({tag}) |", [coverage[label][tag] for label in ("PER", "ORG", "LOC", "MISC")]


def list_invoice_figures():
    all_fields = ["iban", "invoice_number", "invoice_date", "due_date"]
    all_fields += ["total_inclusive", "total_exclusive", "total_vat", "seller_name"]
    receipt_fields = ["invoice_date", "total_inclusive", "seller_name"]
    for anchor, system, corpus, fields in [
        ("| `hybrid`", "invoice", "hybrid", all_fields),
        ("| `odoo-fr`", "invoice", "odoo-fr", all_fields[1:]),
        ("| `sroie`", "invoice", "sroie", receipt_fields),
        ("after `ner train` on other", "invoice-tuned", "sroie", receipt_fields),
        ("| generated |", "invoice", "generated", all_fields),
    ]:
        scores = [get_result(system=f"{system}-{field}", corpus=corpus)["mean"] for field in fields]
        yield anchor, [UNCHECKED, *scores]  # the number of documents comes first


FIGURES_BY_PAGE = {
    "README.md": list_readme_figures,
    "docs/own-data.md": list_own_data_figures,
    "docs/features.md": list_feature_figures,
    "docs/invoices.md": list_invoice_figures,
}
