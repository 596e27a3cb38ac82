"""Subtitle files: their cues, and which cues of two languages say the same thing."""
