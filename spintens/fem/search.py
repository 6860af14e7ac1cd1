"""The minimum of a smooth function of one number, in as few evaluations as may be."""

from collections.abc import Callable

import numpy as np

_STRIDE = np.log(2)
_UNLIKELY, _HOPELESS = 1.0, 20.0  # rises in a negative log-likelihood that end the scan


def minimum(
    function: Callable[[float], float], low: float, high: float, start: float | None, step: float
) -> tuple[float, dict[float, float]]:
    """The place, to about a fifth of `step`, and the values tried.

    With no `start`, it first scans down from `high`.
    """
    tried: dict[float, float] = {}

    def visit(x: float) -> None:
        if (x := float(np.clip(x, low, high))) not in tried:
            tried[x] = function(x)

    if start is not None:
        visit(start + step)  # in one direction, each fit is near the last
        visit(start)
    else:
        for x in np.linspace(high, low, int(np.ceil((high - low) / _STRIDE)) + 1):
            visit(x)
            rises = np.array(list(tried.values())) - min(tried.values())
            rises = rises[np.argmin(rises) :]
            if (rises > _HOPELESS).sum() == 2 or (rises > _UNLIKELY).sum() == 4:
                break
    while True:
        xs = sorted(tried)
        k = int(np.argmin([tried[x] for x in xs]))
        best = xs[k]
        if 0 < k < len(xs) - 1:
            left, right = best - xs[k - 1], xs[k + 1] - best
            rise_left, rise_right = (tried[xs[k + side]] - tried[best] for side in (-1, 1))
            bend = rise_left * right + rise_right * left
            shift = (rise_left * right**2 - rise_right * left**2) / (2 * bend) if bend > 0 else 0.0
            if left * right < 2.5 * step**2 or len(tried) > 40:
                return best + shift, tried
            if abs(shift) < step / 2:  # too near to tell anything new
                shift = min(step, max(left, right) / 2) * (1 if right > left else -1)
            visit(best + shift)
        elif k == 0 and best > low:
            visit(best - (step if len(xs) < 3 else min(2 * (xs[1] - best), _STRIDE)))
        elif k == len(xs) - 1 and best < high:
            visit(best + (step if len(xs) < 3 else min(2 * (best - xs[-2]), _STRIDE)))
        elif len(xs) > 1 and (gap := xs[1 if k == 0 else -2] - best) and abs(gap) > 1.5 * step:
            visit(best + np.sign(gap) * step)
        else:
            return best, tried
