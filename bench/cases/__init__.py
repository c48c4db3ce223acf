"""The benchmark cases, a module for each family of ops."""

from cases import (
    boxes,
    channels,
    cross_entropy,
    ctc,
    cumsum,
    deform_conv,
    grid_sample,
    histogram,
    median,
    nll,
    pad,
    pool,
    resize,
    scatter,
    sparse,
)

# In the order of the tables.
_FAMILIES = (
    resize,
    grid_sample,
    pad,
    pool,
    channels,
    cross_entropy,
    nll,
    ctc,
    scatter,
    histogram,
    cumsum,
    median,
    sparse,
    boxes,
    deform_conv,
)

CASES = {name: make for family in _FAMILIES for name, make in family.CASES.items()}
# Odd sizes, other dtypes and layouts, and one hot destination.
MORE_CASES = {name: make for family in _FAMILIES for name, make in family.MORE_CASES.items()}
# Calls that are all overhead.
TINY_CASES = {name: make for family in _FAMILIES for name, make in family.TINY_CASES.items()}
GROWING_CASES = boxes.GROWING_CASES | grid_sample.GROWING_CASES | histogram.GROWING_CASES
GROWING_CASES |= scatter.GROWING_CASES | sparse.GROWING_CASES

FAMILY_OF = {
    name: family.__name__.rpartition(".")[2]
    for family in _FAMILIES
    for name in family.CASES | family.MORE_CASES
}
