"""Places that were rounded, or counted in cells: finding the lattice, and its cells."""

from dataclasses import dataclass, field

import numpy as np
from pyproj import CRS

from spintens.geometry.arrays import Floats, Ints, lattice_points
from spintens.geometry.frame import Frame
from spintens.geometry.locations import location_hashes
from spintens.geometry.sphere import RADIUS, tangents
from spintens.geometry.window import PlaneWindow, Window

_NEAREST = 12
_DISTANCES = 2_000_000  # that the search may take
_TOLERANCE = 0.04  # of a step
_LEAST_FULLNESS = 0.3  # of the cells next to a tie; on a sparser lattice, ties are addresses
_LEAST_ON_LATTICE = 0.75
_FEWEST_LINES, _LINES_TRIED = 5, 20
_PROBES = 2_000_000


def find_steps(locations: Floats, rows: Ints) -> Floats | None:
    """The two shortest vectors of the lattice that most of the rows lie on, if there is one.

    `locations` are distinct, and each holds so many `rows`.
    """
    if len(locations) < 4:  # any three are on a lattice
        return None
    offsets = _offsets_to_nearest(locations, rows)
    candidates = offsets[:40, :6].ravel()
    gaps = np.minimum(*(np.abs(offsets.reshape(-1, 1) + sign * candidates) for sign in (1, -1)))
    fullness = (gaps < _TOLERANCE * np.abs(candidates)).sum(axis=0) / (2 * len(offsets))
    usual = candidates[fullness >= _LEAST_FULLNESS]
    if not len(usual):
        return None
    first = usual[np.abs(usual).argmin()]
    across = usual[np.abs(np.sin(np.angle(usual / first))) > 0.5]
    if not len(across):
        return None
    steps = _as_xy(np.array([first, across[np.abs(across).argmin()]]))
    in_steps = _as_xy(offsets.ravel()) @ np.linalg.inv(steps)
    whole = in_steps.round()
    on_lattice = (np.abs(in_steps - whole) < 2 * _TOLERANCE).all(axis=1) & whole.any(axis=1)
    if on_lattice.mean() < _LEAST_ON_LATTICE:
        return None
    return np.linalg.lstsq(whole[on_lattice], _as_xy(offsets.ravel())[on_lattice])[0]


def find_stripes(locations: Floats, share: float) -> Floats | None:
    """The steps of a lattice of thin cells, where one coordinate was rounded far more coarsely.

    `locations` are a random `share` of the distinct ones, in random order.
    """
    for k in 0, 1:
        lines = np.unique(locations[:, k])
        if not _FEWEST_LINES <= len(lines) <= len(locations) / 4:
            continue
        some = locations[np.isin(locations[:, k], locations[:_LINES_TRIED, k])]
        across, along = some[np.lexsort((some[:, 1 - k], some[:, k]))].T[[k, 1 - k]]
        gaps = np.diff(lines)
        step = float(np.quantile(gaps, 0.5, method="lower"))
        is_even = np.abs(gaps / step - np.rint(gaps / step).clip(1)) < _TOLERANCE
        spacings = np.diff(along)[np.diff(across) == 0]
        is_striped = len(spacings) and share * np.median(spacings) < step / 2
        if is_striped and is_even.mean() >= _LEAST_ON_LATTICE:
            return np.diag(np.where(np.arange(2) == k, step, max(spacings.min(), step / 1000)))
    return None


def _offsets_to_nearest(locations: Floats, rows: Ints) -> np.ndarray:
    """As complex numbers, the nearest first, from a sample of the locations."""
    # Among the many rows of a coarse lattice, the few that were left exact must not be nearest.
    is_tied = rows > 1
    if rows[is_tied].sum() > 0.8 * rows.sum() and is_tied.sum() > _NEAREST:
        locations, rows = locations[is_tied], rows[is_tied]
    count = int(np.clip(_DISTANCES // len(locations), 12, 120))
    # It is the ties that a lattice must explain. The root keeps one address from deciding.
    held = np.cumsum(np.sqrt(rows - 1) if is_tied.sum() > _NEAREST else np.ones(len(rows)))
    x, y = locations.T.copy()
    found, most = [], min(_NEAREST, len(locations) - 1)
    for at in np.searchsorted(held, (np.arange(count) + 0.5) / count * held[-1]):
        squares = (x - x[at]) ** 2 + (y - y[at]) ** 2
        nearest = np.argpartition(squares, most)[: most + 1]
        nearest = nearest[np.argsort(squares[nearest])[1:]]
        found.append(x[nearest] - x[at] + 1j * (y[nearest] - y[at]))
    return np.array(found)


def _as_xy(z: np.ndarray) -> Floats:
    return np.column_stack([z.real, z.imag])


@dataclass(frozen=True, eq=False)
class Lattice:
    steps: Floats  # two vectors, in the coordinates of `crs`
    origin: Floats  # one cell's centre, in the same
    frame: Frame = field(default_factory=Frame)  # by default they are working coordinates
    crs: CRS | None = None

    def sides(self, centres: Floats) -> Floats:
        """(n, 2, d): those of the cells around these places, in working coordinates."""
        recorded = self.frame.from_working(centres, self.crs)
        # Towards the equator, since a cell may be centred on a pole.
        steps = self.steps * np.where(recorded[:, None, 1:] * self.steps[:, 1:] > 0, -1, 1)
        ends = (self.frame.to_working(recorded + steps[:, k], self.crs) for k in (0, 1))
        return np.stack([end - centres for end in ends], axis=1)

    def centres(self, xy: Floats) -> Floats:
        """Of the cells in which these places lie."""
        offsets = self.frame.from_working(xy, self.crs) - self.origin
        whole = np.rint(offsets @ np.linalg.inv(self.steps))
        return self.frame.to_working(self.origin + whole @ self.steps, self.crs)

    def overlaps(self, xy: Floats, window: Window) -> tuple[Floats, Floats]:
        """The share of each row's cell that is in the window, and a place amid that part."""
        share, middle = np.zeros(len(xy)), xy.copy()
        rows = np.flatnonzero(np.isfinite(xy[:, 0]))
        _, first, cell = np.unique(
            location_hashes(xy[rows]), return_index=True, return_inverse=True
        )
        centres = xy[rows[first]]
        shares, middles = _overlaps(centres, self.sides(centres), window)
        share[rows], middle[rows] = shares[cell], middles[cell]
        return share, middle


def squares(centres: Floats, side: Floats | float) -> Floats:
    """The sides of square cells, as `Lattice.sides` gives them."""
    d = centres.shape[1]
    axes = np.stack(tangents(centres), axis=1) if d == 3 else np.eye(d)[None]
    return np.broadcast_to(side, len(centres))[:, None, None] * axes


def within_cells(centres: Floats, sides: Floats, shares: Floats) -> Floats:
    """The places so far along each cell's sides, where 0.5 is the middle."""
    places = centres + np.einsum("...k,...kd->...d", shares[..., : sides.shape[-2]] - 0.5, sides)
    if places.shape[-1] == 3:
        places *= RADIUS / np.linalg.norm(places, axis=-1, keepdims=True)
    return places


def _overlaps(centres: Floats, sides: Floats, window: Window) -> tuple[Floats, Floats]:
    share, middle = window.contains(centres).astype(float), centres.copy()
    near = np.arange(len(centres))
    if isinstance(window, PlaneWindow):
        near = near[window.is_near_boundary(centres, np.abs(sides).sum(axis=1).max(axis=1) / 2)]
    count = int(np.clip(np.sqrt(_PROBES / max(len(near), 1)), 2, 32))
    shares = lattice_points(*[(np.arange(count) + 0.5) / count] * 2)
    probes = within_cells(centres[near, None], sides[near, None], shares)
    inside = window.contains(probes.reshape(-1, centres.shape[1])).reshape(probes.shape[:2])
    share[near] = np.maximum(inside.mean(axis=1), share[near] / count**2)
    mean = inside @ shares / np.maximum(inside.sum(axis=1, keepdims=True), 1)
    offsets = np.linalg.norm(shares - mean[:, None], axis=2)
    middle[near] = probes[np.arange(len(near)), np.where(inside, offsets, np.inf).argmin(axis=1)]
    return share, middle
