"""Baselines, ablations and the jobs that rerun the paper's experiments."""
