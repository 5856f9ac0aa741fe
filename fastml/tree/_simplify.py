"""Fewer and shorter rules, by the steps of Quinlan's C4.5rules."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import gammaln

from fastml._types import Floats, Indices
from fastml.tree._conditions import Condition
from fastml.tree._pruning import upper_error_rate

# Many wordings say one rule, so only this share of its bits count against it.
_THEORY_SHARE = 0.5
_REMEMBERED_CONDITIONS = 256


class Candidate(NamedTuple):
    conditions: tuple[Condition, ...]
    code: int
    rows: Indices = np.empty(0, np.int64)  # that it covers
    error_rate: float = 1


def _shorten(
    rule: Candidate, holds: Callable[[Condition], NDArray[np.bool_]], codes: Indices, confidence: float
) -> Candidate:
    """Drops the least useful condition, for as long as the pessimistic error rate does not rise."""
    conditions, wrong = list(rule.conditions), codes != rule.code
    failures = np.zeros(len(codes), np.int32)
    for condition in conditions:
        failures += ~holds(condition)
    while True:
        rows, near = np.flatnonzero(failures == 0), np.flatnonzero(failures == 1)
        added = [near[:0], *(near[~holds(condition)[near]] for condition in conditions)]
        errors, cases = np.array([(wrong[more].sum(), len(more)) for more in added]).T
        rates = upper_error_rate(errors + wrong[rows].sum(), cases + len(rows), confidence)
        if len(conditions) < 2 or rates[1:].min() > rates[0]:
            return Candidate(tuple(conditions), rule.code, rows, float(rates[0]))
        failures -= ~holds(conditions.pop(rates[1:].argmin()))


def _bits_to_choose(some: Any, of: Any) -> Floats:
    bits: Floats = (gammaln(of + 1) - gammaln(some + 1) - gammaln(of - some + 1)) / math.log(2)
    return bits


def _coverage(rules: list[Candidate], rows: int) -> sp.csr_array:
    starts = np.cumsum([0, *(len(rule.rows) for rule in rules)])
    return sp.csr_array(
        (np.ones(starts[-1]), np.concatenate([rule.rows for rule in rules]), starts), (len(rules), rows)
    )


def _briefest(rules: list[Candidate], positive: NDArray[np.bool_], bits_of_a_condition: float) -> list[Candidate]:
    """Those of one class's rules that, with a list of their mistakes, take the fewest bits. One changes at a time."""
    lengths = np.array([len(rule.conditions) for rule in rules])
    costs = _THEORY_SHARE * (lengths * bits_of_a_condition - gammaln(lengths + 1) / math.log(2)).clip(1)
    cover, kept = _coverage(rules, len(positive)), np.ones(len(rules), bool)
    counts = cover.T @ kept

    def exceptions(covered: Any, right: Any) -> Floats:
        missed = positive.sum() - right
        # The bits alone would as soon have a class's rules wrong every time.
        bits = _bits_to_choose(covered - right, covered) + _bits_to_choose(missed, len(positive) - covered)
        return np.where(2 * right < covered, len(positive) + covered, bits)

    while True:
        covered, right, signs = (counts > 0).sum(), (positive & (counts > 0)).sum(), np.where(kept, -1, 1)
        alone, unmet = (cover @ np.column_stack([counts == count, (counts == count) & positive]) for count in (1, 0))
        changes = np.where(kept[:, None], -alone, unmet)
        savings = (
            exceptions(covered, right) - exceptions(covered + changes[:, 0], right + changes[:, 1]) - signs * costs
        )
        if savings[best := savings.argmax()] <= 1e-9:
            return [rule for rule, keep in zip(rules, kept, strict=True) if keep]
        kept[best] ^= True
        counts[rules[best].rows] += signs[best]


def _in_order(by_class: list[list[Candidate]], codes: Indices) -> list[Candidate]:
    """The next class is the one that wrongly claims the fewest of the rows that are left."""
    left, ordered = np.ones(len(codes), bool), list[Candidate]()
    claims = [(np.unique(np.concatenate([rule.rows for rule in rules])), rules) for rules in by_class if rules]
    while claims:
        mistakes = [(left[rows] & (codes[rows] != rules[0].code)).sum() for rows, rules in claims]
        rows, rules = claims.pop(int(np.argmin(mistakes)))
        left[rows] = False
        ordered += sorted(rules, key=lambda rule: rule.error_rate)
    return ordered


def _default_class(rules: list[Candidate], codes: Indices) -> int:
    """The commonest among the rows that no rule covers, and in a tie, among all."""
    left = codes >= 0
    everywhere = np.bincount(codes[left])
    for rule in rules:
        left[rule.rows] = False
    return int(np.lexsort((-everywhere, -np.bincount(codes[left], minlength=len(everywhere))))[0])


def _without_harmful(rules: list[Candidate], default: int, codes: Indices) -> list[Candidate]:
    """Drops the rule whose rows would do best with whatever follows it, for as long as there is one."""
    while rules:
        first, second = np.full((2, len(codes)), len(rules))
        for number in reversed(range(len(rules))):
            rows = rules[number].rows
            second[rows], first[rows] = first[rows], number
        conclusions = np.array([*(rule.code for rule in rules), default])
        gains = np.bincount(first, 1 * (conclusions[second] == codes) - (conclusions[first] == codes), len(rules) + 1)[
            :-1
        ]
        if gains.max() <= 0:
            break
        del rules[gains.argmax()]
    return rules


def simplify(paths: list[Candidate], X: NDArray[Any], codes: Indices, confidence: float) -> tuple[list[Candidate], int]:
    """The rules in order, and the default class."""
    holds = lru_cache(_REMEMBERED_CONDITIONS)(lambda condition: condition.holds(X))
    shortened = (_shorten(path, holds, codes, confidence) for path in paths if path.conditions)
    rules = list({(frozenset(rule.conditions), rule.code): rule for rule in shortened if len(rule.rows)}.values())
    bits = math.log2(1 + len({condition for path in paths for condition in path.conditions}))
    by_class = [
        _briefest([rule for rule in rules if rule.code == code], codes == code, bits)
        for code in sorted({rule.code for rule in rules})
    ]
    ordered = _in_order(by_class, codes)
    default = _default_class(ordered, codes)
    return _without_harmful(ordered, default, codes), default
