"""Temperature scaling: one divisor of all scores, so that a span's probability matches its precision."""

from collections.abc import Sequence

import numpy as np

from ner_core.data.types import Sentence
from ner_core.inference.predictor import InferenceModel, Predictor

TEMPERATURES = np.geomspace(0.6, 5, 24)
# A CRF trained on little data is overconfident by about PRIOR_TEMPERATURE. Its dev set is small and repeats
# the same names, so the likelihood alone underestimates that.
PRIOR_TEMPERATURE, PRIOR_WEIGHT = 2.0, 15


def fit_temperature(model: InferenceModel, dev_sentences: Sequence[Sentence]) -> float:
    """Return the temperature that best predicts which of `model`'s spans in `dev_sentences` are correct."""
    decoded = Predictor(model).decode(dev_sentences, use_cache=True)
    pairs = zip(dev_sentences, decoded.spans, strict=True)
    is_correct = [span in sentence.spans for sentence, spans in pairs for span in spans]

    def compute_cost(temperature: float) -> float:
        probabilities = decoded.compute_probabilities(temperature).clip(1e-3, 1 - 1e-3)
        log_likelihood = np.log(np.where(is_correct, probabilities, 1 - probabilities)).sum()
        return PRIOR_WEIGHT * np.log(temperature / PRIOR_TEMPERATURE) ** 2 - log_likelihood

    return float(min(TEMPERATURES, key=compute_cost))
