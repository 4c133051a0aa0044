"""Sentences and entities, tag schemes, file formats, tokenization, splits and pinned downloads. No torch."""
