"""Where and how precisely JAX computes for AIDIF, whatever the caller has set for itself."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def single_precision() -> Iterator[None]:
    """Neither JAX's 64-bit mode, nor the 10-bit products that recent GPUs default to."""
    with jax.enable_x64(False), jax.default_matmul_precision("float32"):
        yield


@contextmanager
def on_cpu() -> Iterator[None]:
    """For single steps and small models: a GPU takes longer to start a kernel than they take."""
    with single_precision(), jax.default_device(jax.devices("cpu")[0]):
        yield
