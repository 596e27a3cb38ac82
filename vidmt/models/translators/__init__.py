"""Translators, the parts that they share, and search."""
