"""From sentences and stored features to a trained translator and its scores."""
