"""From fetched clips to stored features."""
