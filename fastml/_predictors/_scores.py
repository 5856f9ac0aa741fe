"""What a scorer in the core is told. The enumerations follow src_c/glm/glm.h."""

from enum import IntEnum


class Terms(IntEnum):
    PLAIN, BINARISED, DISTANCES, CATEGORIES, POLYNOMIAL = range(5)


class ScoreOutput(IntEnum):
    SCORES, LINKED_MEANS, TOP_CLASS, CHANCES, LOG_CHANCES, CLIPPED_SHARES, TERM_VALUES = range(7)


LINKS = ("identity", "log", "logit", "probit", "cloglog", "inverse", "sqrt")
