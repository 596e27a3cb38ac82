"""Torch modules: extractors and translators. They read no files but their weights."""
