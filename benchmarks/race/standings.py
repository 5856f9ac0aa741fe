"""Who counts as a rival, and how fastml compares with the fastest of them."""

from dataclasses import dataclass
from typing import Self

from ..contenders import FASTML
from ..quality import LIKELIHOOD
from ..workload import Workload
from .lap import Entry, Result

# An error (one minus the quality) is clearly worse when it exceeds the best by this factor and this margin. The margin
# is eight of the held-out rows.
ERROR_FACTOR = 1.05
ERROR_MARGIN = 0.002
# The error of trees, or of a network after a few epochs, moves this much with the seed alone.
SEEDED_ERROR_FACTOR = 1.4
# A convolutional network trains for so few steps that its last batches move the error by this much more.
CONVOLUTIONAL_ERROR_MARGIN = 0.05
# A KKT gap is clearly worse when it is ten times the usual `tol`, and ten times the best.
GAP_FACTOR = 10
USUAL_TOLERANCE, LOGISTIC_TOLERANCE = 1e-3, 1e-4
# A log marginal likelihood is clearly worse when it is this far below the best. On a flat ridge, sound optimisers
# stop up to half as far apart.
LIKELIHOOD_MARGIN = 1.0


@dataclass(frozen=True)
class Standings:
    """One workload's results."""

    results: dict[Entry, Result]
    clearly_worse: frozenset[Entry]
    same_precision: bool  # whether a rival must have been given the precision that fastml was

    @classmethod
    def of(cls, results: dict[Entry, Result], workload: Workload) -> Self:
        error_factor = SEEDED_ERROR_FACTOR if workload.is_network or workload.has_trees else ERROR_FACTOR
        margin = CONVOLUTIONAL_ERROR_MARGIN if workload.is_convolutional else ERROR_MARGIN
        if workload.metric == LIKELIHOOD:
            error_factor, margin = 1, LIKELIHOOD_MARGIN
        best_error = min((1 - result.quality for result in results.values()), default=0)
        best_gap = min((result.kkt_gap for result in results.values() if result.kkt_gap is not None), default=0)
        tolerance = LOGISTIC_TOLERANCE if workload.is_logistic else USUAL_TOLERANCE

        def is_good(result: Result) -> bool:
            converged = result.kkt_gap is None or result.kkt_gap <= GAP_FACTOR * max(best_gap, tolerance)
            return converged and 1 - result.quality <= error_factor * best_error + margin

        clearly_worse = frozenset(entry for entry, result in results.items() if not is_good(result))
        return cls(results, clearly_worse, same_precision=workload.is_network)

    def fastest_peer(self, precision: str) -> Entry | None:
        """Return the peer that fastml has to beat in this precision."""
        rivals = [entry for entry in self.results if entry.contender != FASTML.name and entry not in self.clearly_worse]
        if self.same_precision:
            rivals = [entry for entry in rivals if entry.precision == precision]
        return min(rivals, key=lambda entry: self.results[entry].seconds, default=None)

    def ratio(self, precision: str) -> float | None:
        """Return the fastest peer's time over fastml's, or None if either has no result that counts."""
        ours, peer = Entry(FASTML.name, precision), self.fastest_peer(precision)
        if peer is None or ours not in self.results or ours in self.clearly_worse:
            return None
        return self.results[peer].seconds / self.results[ours].seconds
