"""A small drawn corpus in which only the video settles the translation."""
