"""What lasts on disk: the ledger, feature stores and runs."""
