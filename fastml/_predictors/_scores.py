"""What a scorer in the core is told. The enumerations follow src_c/glm/glm.h."""

from enum import IntEnum


class Terms(IntEnum):
    PLAIN, BINARISED, DISTANCES, CATEGORIES, POLYNOMIAL, WHITENED = range(6)


class ScoreOutput(IntEnum):
    SCORES, LINKED_MEANS, TOP_CLASS, CHANCES, LOG_CHANCES, CLIPPED_SHARES, TERM_VALUES = range(7)
    LOG_TOTAL, CHANCES_AND_LOG_TOTAL = range(7, 9)


LINKS = ("identity", "log", "logit", "probit", "cloglog", "inverse", "sqrt")
