"""Captions and the clips that they describe, from the formats that users bring."""
