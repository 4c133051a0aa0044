"""Tagging text: the `Tagger`, the defaults that train one, and error analysis."""
