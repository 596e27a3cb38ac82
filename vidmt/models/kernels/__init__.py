"""Faster kernels for inference, each checked against the public operations of torch."""
