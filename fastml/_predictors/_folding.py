"""Outside training, normalising and scaling are affine, so the layer before them can often do their work."""

import numpy as np

from fastml._engine import ACTIVATIONS, CHANNELWISE, Arrays, LayerKind, LayerSpec

_WEIGHTED = (LayerKind.DENSE, LayerKind.CONVOLUTION, *CHANNELWISE, LayerKind.ELMAN, LayerKind.LSTM, LayerKind.STEPWISE)


def fold_scalings(layers: list[LayerSpec], parameters: Arrays) -> tuple[list[LayerSpec], Arrays]:
    """Fewer layers that predict the same, and their parameters."""
    kept, folded, given = list[LayerSpec](), Arrays(), iter(parameters)
    for layer in layers:
        arrays = [next(given), next(given)] if layer.kind in _WEIGHTED else []
        if layer.kind == LayerKind.NORMALISE:
            variances, means = arrays
            scales = 1 / np.sqrt(np.maximum(variances, 0, dtype=np.float64) + layer.epsilon)
            layer, arrays = layer._replace(kind=LayerKind.SCALE), [scales, -means * scales[0]]
        ends_linear = kept and kept[-1].kind in _WEIGHTED and ACTIVATIONS[kept[-1].activation] == "identity"
        if layer.kind in CHANNELWISE and ends_linear:
            scales, offsets = (array.astype(np.float64).ravel() for array in arrays)
            kept[-1] = kept[-1]._replace(activation=layer.activation)
            folded[-2:] = folded[-2] * scales, folded[-1] * scales + offsets
        else:
            kept.append(layer)
            folded += arrays
    return kept, folded
