"""The steps, as plain functions that know nothing of the scheduler."""
