"""Whether a network's answer is the same for every value that its unknown inputs could take.

What an input adds to the first layer's sums is one of its corners, or for a number anything between its two. Each
hidden unit lies between two lines, which gives a linear bound on the winner's lead. Without hidden units that is exact.
Where it is too loose to tell, an input is split, and each part is tried.
"""

from typing import NamedTuple

import numpy as np

from fastml._types import Floats, Indices

_MOST_PARTS = 2000  # after which an answer counts as open, which costs a question and is never wrong


class Network(NamedTuple):
    """The scores are `relu(sums) @ weights + biases`, or without hidden units the sums themselves."""

    corners: list[Floats]  # for each input
    is_number: list[bool]
    first_biases: Floats
    weights: Floats
    biases: Floats
    has_hidden: bool

    def scores(self, sums: Floats) -> Floats:
        return (np.maximum(sums, 0) if self.has_hidden else sums) @ self.weights + self.biases


class Lead(NamedTuple):
    """The least that the winner may lead by, the sums at which it would, and how much each input adds to the doubt."""

    least: float
    sums: Floats
    sway: Floats


def _spans(values: Floats, starts: Indices) -> tuple[Floats, Floats]:
    return np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)


def bound_lead(network: Network, corners: list[Floats], winner: int) -> Lead:
    rows, starts = np.vstack(corners), np.cumsum([0, *map(len, corners[:-1])])
    rivals = np.arange(len(network.biases)) != winner
    leads = network.weights[:, [winner]] - network.weights[:, rivals]
    constants, unsure = network.biases[winner] - network.biases[rivals], np.zeros(len(corners))
    if network.has_hidden:
        lows, highs = _spans(rows, starts)
        low, high = (each.sum(axis=0)[:, None] + network.first_biases[:, None] for each in (lows, highs))
        bends = (low < 0) & (high > 0)
        slopes = np.where(bends, high / np.where(bends, high - low, 1), high > 0)
        constants = constants - (np.minimum(leads, 0) * slopes * low * bends).sum(axis=0)
        unsure = (highs - lows) @ (abs(leads) * bends).max(axis=1)
        leads = leads * slopes
    effects = rows @ leads
    least, most = _spans(effects, starts)
    bounds = constants + network.first_biases @ leads + least.sum(axis=0)
    rival = bounds.argmin()
    worst = [own[effects[start : start + len(own), rival].argmin()] for own, start in zip(corners, starts, strict=True)]
    return Lead(bounds[rival], network.first_biases + np.sum(worst, axis=0), (most - least)[:, rival] + unsure)


def always_wins(network: Network, corners: list[Floats], winner: int) -> bool:
    parts = [corners]
    for _ in range(_MOST_PARTS):
        lead = bound_lead(network, part := parts.pop(), winner)
        if lead.least <= 0:
            if network.scores(lead.sums).argmax() != winner:
                return False
            if lead.sway.any():
                own = part[split := int(lead.sway.argmax())]
                middle = own.mean(axis=0)
                pieces = [np.array([end, middle] if network.is_number[split] else [end]) for end in own]
                parts += [[*part[:split], piece, *part[split + 1 :]] for piece in pieces]
        if not parts:
            return True
    return False
