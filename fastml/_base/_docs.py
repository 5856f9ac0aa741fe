"""Docstring sections that several estimators share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def sharing_docs(**sections: str) -> Callable[[Class], Class]:
    """A decorator that fills in the `%(section)s` lines of a class's docstring."""

    def fill_in(cls: Class) -> Class:
        if cls.__doc__:
            cls.__doc__ = cleandoc(cls.__doc__) % {name: cleandoc(text) for name, text in sections.items()}
        return cls

    return fill_in
