"""`vidmt compare`: runs and files of translations side by side, on one test set."""
