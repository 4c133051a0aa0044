"""From a trained model to spans and their probabilities. No module here imports torch."""
