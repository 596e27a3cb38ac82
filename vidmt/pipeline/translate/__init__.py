"""Using a trained translator."""
