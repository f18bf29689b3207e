"""R's messages may gather, but never for so long that R is left idle."""

import pytest

from itcq.runtime.r.pacing import Pace


@pytest.mark.parametrize(
    ("parts", "seconds", "size", "pause"),
    [
        pytest.param(1_000, 0.001, 80, 0.01, id="many quick parts"),
        pytest.param(1_000, 0.1, 80, 0, id="slow parts"),
        pytest.param(5, 0.001, 80, 0.002, id="near the end"),
        pytest.param(1, 0.001, 80, 0, id="at the end"),
        pytest.param(1_000, 0.001, 1 << 16, 0.000_5, id="large data"),
        pytest.param(1_000, -60, 80, 0, id="a clock that was put back"),
    ],
)
def test_the_pause_ends_before_r_would_finish_or_fill_the_pipe(parts, seconds, size, pause):
    pace = Pace(parts)
    assert pace.pause() == 0
    pace.note(seconds, size)
    assert pace.pause() == pytest.approx(pause)
