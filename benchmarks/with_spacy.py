"""The equivalent of `ner tag` in spaCy, with only its `ner` component. The output has no confidences.

python with_spacy.py MODEL PROCESS_COUNT BATCH_SIZE FILE
"""

import json
import sys
from pathlib import Path

import spacy

CONLL_LABELS = {"PERSON": "PER", "ORG": "ORG", **dict.fromkeys(["GPE", "LOC", "FAC"], "LOC")}
CONLL_LABELS |= dict.fromkeys(["NORP", "LANGUAGE", "EVENT", "PRODUCT", "WORK_OF_ART", "LAW"], "MISC")

if __name__ == "__main__":
    model, process_count, batch_size, file = sys.argv[1:]
    nlp = spacy.load(
        model, exclude=["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]
    )
    lines = Path(file).read_text(encoding="utf-8").splitlines()
    for doc in nlp.pipe(lines, n_process=int(process_count), batch_size=int(batch_size)):
        entities = [
            {
                "start": span.start_char,
                "end": span.end_char,
                "text": span.text,
                "label": CONLL_LABELS[span.label_],
            }
            for span in doc.ents
            if span.label_ in CONLL_LABELS
        ]
        print(json.dumps({"text": doc.text, "entities": entities}))
