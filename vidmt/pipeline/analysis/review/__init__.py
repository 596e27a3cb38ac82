"""Human evaluation: writing sheets, and tallying them when they come back."""
