"""Translating a split, and scoring it."""
