"""Support-vector regressions as an ONNX graph, checked against scikit-learn."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.emulators import open_graph
from starsweep_train.xp.svm import KERNEL_POWER, NEARBY, Regressions

_TOLERANCE = 0.01  # of a label's spread: float32's rounding, over thousands of terms
# With a label along the first axis, the kernel of x and v is exp(2 x·v − |x|² − |v|²).
_GRAPH = """
<ir_version: 9, opset_import: ["" : 18]>
svm (float[batch, {bands}] counts)
    => (float[batch, 4] estimates, float[batch, 4] errors, float[batch] novelty)
<int64[1] first = {{0}}, int64[1] second = {{1}}, int64[1] last = {{-1}}, float two = {{2.0}},
 float one = {{1.0}}>
{{
    softened = Div(counts, softening)
    stretched = Asinh(softened)
    centred = Sub(stretched, centre)
    features = MatMul(centred, axes)

    vectors = Cast<to = 1>(short_vectors)
    scaled = Mul(features, scales)
    column_scales = Transpose<perm = [0, 2, 1]>(scales)
    scaled_vectors = Mul(vectors, column_scales)
    doubled_vectors = Mul(scaled_vectors, two)
    products = MatMul(scaled, doubled_vectors)
    lengths = ReduceSumSquare(scaled, last)
    vector_lengths = ReduceSumSquare(scaled_vectors, second)
    partial = Sub(products, vector_lengths)
    exponents = Sub(partial, lengths)
    kernel = Exp(exponents)
    terms = MatMul(kernel, dual)
    by_label = Squeeze(terms, last)
    sums = Transpose(by_label)
    estimates = Add(sums, intercept)

    places = Div(estimates, reach)
    place_lengths = ReduceSumSquare(places, last)
    anchor_lengths = ReduceSumSquare(anchors, first)
    anchor_terms = Add(anchor_lengths, one)
    crossed = Gemm<alpha = -2.0>(places, anchors, anchor_terms)
    gaps = Add(crossed, place_lengths)
    log_gaps = Log(gaps)
    log_weights = Mul(log_gaps, power)
    weights = Softmax(log_weights)
    errors = MatMul(weights, misses)

    plain_lengths = ReduceSumSquare(vectors, first)
    offsets = Gemm<alpha = -2.0>(features, vectors, plain_lengths)
    least = ReduceMin<keepdims = 0>(offsets, last)
    feature_lengths = ReduceSumSquare<keepdims = 0>(features, last)
    nearest = Add(least, feature_lengths)
    novelty = Div(nearest, usual_distance)
}}
"""


def write_svm(trained: Regressions, held_out: Array, path: Path) -> None:
    """`held_out` are the counts of the stars that `trained.anchors` are the estimates of."""
    reach = NEARBY * trained.spread
    constants = vars(trained.features) | {
        "scales": trained.scales[:, None],
        "dual": trained.dual[..., None],
        "intercept": trained.intercept,
        "reach": reach,
        "anchors": (trained.anchors / reach).T,
        "power": -KERNEL_POWER,
        "misses": trained.misses,
        "usual_distance": trained.usual_distance,
    }
    model = parser.parse_model(_GRAPH.format(bands=held_out.shape[1]))
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(values, np.float32), name)
        for name, values in constants.items()
    )
    model.graph.initializer.append(
        numpy_helper.from_array(trained.vectors.T.astype(np.float16), "short_vectors")
    )
    onnx.save(model, path)
    found = open_graph(path).run(["estimates"], {"counts": held_out.astype(np.float32)})[0]
    if not np.all(np.abs(found - trained.anchors) < _TOLERANCE * trained.spread):
        raise StarsweepError(f"{path.name}: the exported graph differs from its regressions")
