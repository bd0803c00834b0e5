"""Each kind of fault in other shapes than its case. corpus/README.md describes the files."""

import pytest

from tests.cases import SHAPES, require_right_repair


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.path.stem)
def test_shape(shape, bench):
    require_right_repair(shape, bench)
