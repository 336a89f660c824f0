"""Diffusion sampling and expected free energy. Takes its models as callables."""
