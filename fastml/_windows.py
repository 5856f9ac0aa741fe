"""Where a convolution's or a pool's window goes in an image."""

from typing import Any, TypeAlias

from fastml._engine import Axis, LayerKind, LayerSpec, Shape
from fastml._memory import require_memory
from fastml._parameters import Rule, integer, is_list_of, one_of

# One number for both axes, or (down, across).
Pair: TypeAlias = int | tuple[int, int]

_MOST = 2**20


def _or_pair(rule: Rule) -> Rule:
    return rule | Rule("a pair of them", lambda pair: is_list_of(rule.allows, pair) and len(pair) == 2)


LENGTH = integer(f"an integer from 1 to {_MOST}", lambda value: 1 <= value <= _MOST)
MARGIN = integer(f"an integer from 0 to {_MOST}", lambda value: 0 <= value <= _MOST)
LENGTHS = _or_pair(LENGTH)
NAMED_PADDING = one_of("same", "valid")
PADDINGS = NAMED_PADDING | _or_pair(MARGIN)


def _both(value: Any) -> tuple[Any, Any]:
    first, second = value if isinstance(value, (tuple, list)) else (value, value)
    return first, second


def _place(length: int, size: int, stride: int, dilation: int, padding: int | str) -> tuple[Axis, int]:
    """The axis, and the number of places along it. "same" puts an odd zero at the end."""
    size, stride, dilation = int(size), int(stride), int(dilation)
    reach = (size - 1) * dilation + 1
    if padding == "same":
        places = -(-length // stride)
        return Axis(size, stride, dilation, max(0, (places - 1) * stride + reach - length) // 2), places
    zeros = 0 if padding == "valid" else int(padding)
    return Axis(size, stride, dilation, zeros), (length + 2 * zeros - reach) // stride + 1


def window_spec(
    kind: LayerKind,
    image: Shape,
    channels: int,
    size: Pair,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
) -> LayerSpec:
    """A layer whose window gives `channels` values at each place."""
    (down, height), (across, width) = map(_place, image[:2], *map(_both, (size, stride, dilation, padding)))
    if height < 1 or width < 1:
        reach = " x ".join(str((axis.size - 1) * axis.dilation + 1) for axis in (down, across))
        raise ValueError(f"The image is {image.height} x {image.width}, which is too small for a window of {reach}.")
    if down.padding or across.padding:
        sides = (image.height + 2 * down.padding, image.width + 2 * across.padding)
        purpose = "Padding an image to {} x {}".format(*sides)
        require_memory(8 * sides[0] * sides[1] * image.channels, purpose, "Use less padding or dilation.")
    return LayerSpec(kind, Shape(height, width, int(channels)), down=down, across=across)
