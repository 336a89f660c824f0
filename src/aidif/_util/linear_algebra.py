"""Linear algebra from plain arithmetic, for exported graphs, which have no solvers."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

_LONGEST_UNROLLED = 2


def solve_positive(
    matrix: Float[Array, "size size"], right: Float[Array, "size columns"]
) -> tuple[Float[Array, "size columns"], Float[Array, ""]]:
    """matrix⁻¹ right and the log determinant, by Gauss-Jordan elimination.

    A positive definite matrix needs no pivoting.
    """
    size = len(matrix)

    def eliminate(table: Array, pick: Array) -> tuple[Array, Array]:
        row, column = (pick[:, None] * table).sum(0), (table[:, :size] * pick).sum(1)
        pivot = (column * pick).sum()
        scaled = row / pivot
        return jnp.where(pick[:, None] > 0, scaled, table - column[:, None] * scaled), pivot

    table, pivots = jax.lax.scan(
        eliminate, jnp.hstack([matrix, right]), jnp.eye(size), unroll=size <= _LONGEST_UNROLLED
    )
    return table[:, size:], jnp.log(pivots).sum()
