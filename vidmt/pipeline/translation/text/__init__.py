"""Sentences to tokens and back."""
