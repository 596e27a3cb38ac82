"""Where clips come from, and what becomes of those that cannot be had."""
