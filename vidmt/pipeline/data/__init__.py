"""Corpora, the sources of their clips, and decoding."""
