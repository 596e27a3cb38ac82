"""The usual way of doing each job, written plainly and fairly. Tests use them as oracles."""
