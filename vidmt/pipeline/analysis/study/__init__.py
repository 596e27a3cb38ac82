"""Many runs at once: models, features, masks and seeds."""
