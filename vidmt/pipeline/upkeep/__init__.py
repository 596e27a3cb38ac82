"""Looking after a workspace: coverage, integrity, set-up and space."""
