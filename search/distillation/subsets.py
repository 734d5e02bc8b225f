"""Least squares on subsets of candidate terms, from their Gram matrices alone."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.intervals import Floats

_RIDGE = 1e-13
_INDEPENDENT = 1e-11  # of a candidate's square, that the chosen ones must leave unexplained
_NEGLIGIBLE = 1e-12  # of the target's square

Subset = tuple[int, ...]


class Subsets:
    """`grams` is [fold, column, column], and its last column is the target.

    Each row of `mixes` is a candidate, as a combination of the other columns. Of candidates that
    explain the same, the earlier one is taken. Losses are shares of the target's square.
    """

    def __init__(self, grams: Floats, mixes: Floats) -> None:
        inner = grams[:, :-1, :-1].sum(axis=0)
        total = grams[:, -1, -1].sum() + 1e-300
        squares = np.einsum("ij,ij->i", mixes @ inner, mixes)
        self.usable = squares > 1e-12 * (np.square(mixes) @ inner.diagonal()) + 1e-300
        self.scales = np.sqrt(total / np.where(self.usable, squares, np.inf))
        self.mixes = mixes * self.scales[:, None]
        self.grams = grams / total
        self.products = self.mixes @ inner / total  # [candidate, column]
        self.slopes = self.mixes @ self.grams[:, :-1, -1].sum(axis=0)

    def solve(self, subset: Sequence[int]) -> Floats:
        """Return the gains that fit all folds."""
        chosen = list(subset)
        gram = self.products[chosen] @ self.mixes[chosen].T
        return np.asarray(_solve(gram, self.slopes[chosen]) * self.scales[chosen])

    def measure(self, subset: Sequence[int], gains: Floats) -> float:
        """Return the loss of these gains on all folds."""
        weights = np.append(gains / self.scales[list(subset)] @ self.mixes[list(subset)], -1)
        return max(float(weights @ self.grams.sum(axis=0) @ weights), 0)

    def validate(self, subset: Sequence[int]) -> float:
        """Return the loss on each fold of the gains that the other folds give."""
        mixes = self.mixes[list(subset)]
        loss = 0.0
        for fold in self.grams:
            others = self.grams.sum(axis=0) - fold
            gains = _solve(mixes @ others[:-1, :-1] @ mixes.T, mixes @ others[:-1, -1])
            weights = np.append(gains @ mixes, -1)
            loss += max(float(weights @ fold @ weights), 0)
        return loss

    def find_best(self, most: int) -> list[Subset]:
        """Return a subset of each size from 0 up, by adding, removing and exchanging terms."""
        best: dict[int, tuple[float, Subset]] = {0: (1.0, ())}
        loss, subset = best[0]
        while len(subset) < most and (added := self._add(subset))[0] < 0.995 * loss - _NEGLIGIBLE:
            loss, subset = best[len(added[1])] = self._exchange(*added)
        while len(subset) > 1:
            # Two terms with opposite gains become one difference by a removal and an exchange.
            smaller = [self._add(_without(subset, k, j)) for k in subset for j in subset if j < k]
            exchanged = self._exchange(*min(smaller))
            if exchanged[0] < best[size := len(subset) - 1][0] and len(exchanged[1]) == size:
                best[size] = exchanged
            subset = best[size][1]
        return [best[size][1] for size in sorted(best)]

    def _add(self, subset: Subset) -> tuple[float, Subset]:
        """Return the loss and the subset with the one more term that lowers it most."""
        chosen = list(subset)
        crossed = self.mixes[chosen] @ self.products.T
        shares = _solve(crossed[:, chosen], np.column_stack([crossed, self.slopes[chosen]]))
        loss = 1 - float(self.slopes[chosen] @ shares[:, -1])
        left = 1 - np.einsum("ij,ij->j", crossed, shares[:, :-1])
        slopes = self.slopes - shares[:, -1] @ crossed
        is_new = self.usable & (left > _INDEPENDENT)
        is_new[chosen] = False
        if not is_new.any():
            return loss, subset
        savings = np.where(is_new, slopes**2 / left.clip(_INDEPENDENT), -1)
        first = int(np.argmax(savings >= savings.max() - _NEGLIGIBLE))
        return max(loss - float(savings[first]), 0), (*subset, first)

    def _exchange(self, loss: float, subset: Subset) -> tuple[float, Subset]:
        for _ in range(4):
            before = set(subset)
            for k in subset:
                other = self._add(_without(subset, k))
                if other[0] <= loss + 10 * _NEGLIGIBLE and len(other[1]) == len(subset):
                    loss, subset = other
            if set(subset) == before:
                break
        return loss, subset


def _without(subset: Subset, *removed: int) -> Subset:
    return tuple(k for k in subset if k not in removed)


def _solve(gram: Floats, right: Floats) -> Floats:
    return np.asarray(np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), right), float)


def fit_all(gram: Floats) -> tuple[Floats, float]:
    """Return the gains of all columns on the last one, and the share of it that they leave."""
    sizes = np.sqrt(gram.diagonal()) + 1e-150
    unit = gram / np.outer(sizes, sizes)
    gains = _solve(unit[:-1, :-1], unit[:-1, -1])
    return gains * sizes[-1] / sizes[:-1], max(1 - float(gains @ unit[:-1, -1]), _NEGLIGIBLE)
