"""Inference of the regime and the state. Works on arrays and callables, never on a network."""
