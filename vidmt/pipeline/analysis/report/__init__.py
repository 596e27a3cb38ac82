"""A static page that shows what a workspace has found."""
