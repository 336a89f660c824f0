"""Finding the nested loops that visit arrays of indices."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Int


def nest(
    indices: Int[np.ndarray, "view element"], inner: int, table: Callable[[np.ndarray], str]
) -> tuple[list[int], list[str]]:
    """Each loop's length, innermost first, and each view's subscript in their `i0`, `i1`...

    The innermost loops together run over exactly `inner` elements. Where no stride describes a
    view, `table` names an array of its indices.
    """

    def search(indices: np.ndarray, inner: int, depth: int) -> tuple[list[int], list[str]]:
        size = indices.shape[1]
        if size == 1:
            return [], [str(index) for index in indices[:, 0]]
        limit, steps = inner if inner > 1 else size, np.diff(indices)
        runs = np.array([np.gcd.reduce([limit, *np.flatnonzero(x != x[0]) + 1]) for x in steps])
        length = int(np.gcd.reduce(runs))
        if length == 1:
            odd = runs == runs.min()
            lengths, places = search(np.where(odd[:, None], np.arange(size), indices), inner, depth)
            for view in np.flatnonzero(odd):
                places[view] = f"{table(indices[view])}[{places[view]}]"
            return lengths, places
        lengths, places = search(indices[:, ::length], inner // length, depth + 1)
        terms = [{0: "0", 1: f"i{depth}"}.get(x, f"{x} * i{depth}") for x in steps[:, 0].tolist()]
        return [length, *lengths], [*map(_sum, places, terms)]

    return search(indices, inner, 0)


def _sum(*terms: str) -> str:
    return " + ".join(term for term in terms if term != "0") or "0"
