"""Docstring sections that several estimators or functions share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

Documented = TypeVar("Documented")

_THREADS = """
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.
    """
_RUN = f"""{_THREADS.rstrip()}
    max_time : float, optional
        Seconds after which the fit stops, with a usable model and a warning.
    verbose : bool, default=False
        Whether to show a progress bar.
    """


def sharing_docs(**sections: str) -> Callable[[Documented], Documented]:
    """A decorator that fills in the `%(section)s` lines of a docstring. `threads` and `run` are always there."""
    texts = {name: cleandoc(text) for name, text in ({"threads": _THREADS, "run": _RUN} | sections).items()}

    def fill_in(item: Documented) -> Documented:
        if item.__doc__:
            item.__doc__ = cleandoc(item.__doc__) % texts
        return item

    return fill_in
