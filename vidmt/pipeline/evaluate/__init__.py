"""Scoring translations, and asking whether the video helped."""
