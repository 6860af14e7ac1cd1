"""The estimator: from a coarse mesh to the final one, choosing the smoothing on each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spintens.errors import DataError, UsageError
from spintens.fem.criteria import CRITERIA, MarginalLikelihood
from spintens.fem.intensity import FemIntensity
from spintens.fem.mesh import Mesh
from spintens.fem.meshing.mesher import NODE_BUDGET, Mesher
from spintens.fem.model import Lengths, Model
from spintens.fem.operator import Operator
from spintens.fem.sample import Sample
from spintens.fem.solver.threads import one_thread
from spintens.fem.stage import MANY_GROUPS, Stage
from spintens.fem.surface import Surface
from spintens.fem.timeline import Timeline
from spintens.geometry.arrays import Floats
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import Window
from spintens.progress import track

MAX_UNKNOWNS = 1_000_000  # nodes times splines in time; a default mesh keeps to a fifth of it
_STEPS_PER_SPLINE = 50  # that cost as much memory
_STAGES = 14
_SMALL_MESH = 3_000  # unknowns; a coarser mesh would save no time


@dataclass(frozen=True)
class Options:
    """Lengths are in metres, and what is None is chosen from the data."""

    smoothing: float | None = None
    time_smoothing: float | None = None  # in the unit of the pattern's axis
    selector: str = "auto"
    mesh_size: float | None = None
    mesh: Mesh | None = None
    operator: Operator = field(default_factory=Operator)
    seed: int = 0


class Smoother:
    """A mesh and a smoothing, ready for any pattern in the window."""

    def __init__(self, stage: Stage, patterns: Sequence[Pattern], is_limited: bool) -> None:
        self.window, self.model, self.selection = stage.window, stage.model, stage.selection
        self.edge_length = stage.edge_length  # where the events are
        self.is_limited = is_limited  # the budget kept the mesh coarser than it should be
        self._fits = dict(zip((one.observations for one in patterns), stage.fits, strict=True))

    @one_thread()
    def fit(self, pattern: Pattern) -> FemIntensity:
        if pattern.observations in self._fits:
            return self._fits[pattern.observations]
        lengths, start = self.selection.lengths, next(iter(self._fits.values())).coefficients
        criterion = MarginalLikelihood(self.model, Sample(pattern), start, 0)
        return FemIntensity.solved(criterion, lengths, self.window)


def fit(pattern: Pattern, options: Options | None = None) -> FemIntensity:
    return choose([pattern], options).fit(pattern)


@one_thread()
def choose(
    patterns: Sequence[Pattern], options: Options | None = None, window: Window | None = None
) -> Smoother:
    """One mesh and one smoothing for the patterns. `window` stands in where they have none."""
    ladder = _Ladder(patterns, options or Options(), window or region_of(patterns))
    stage = ladder.climb()
    return Smoother(stage, patterns, ladder.is_limited)


def region_of(patterns: Sequence[Pattern]) -> Window:
    if len(patterns) == 1 or patterns[0].window is not None:
        return patterns[0].region
    xy = np.vstack([pattern.xy for pattern in patterns])
    return Pattern(xy, np.ones(len(xy))).region


class _Ladder:
    """Each stage starts from the last one's smoothing and estimates, so it needs few steps."""

    def __init__(self, patterns: Sequence[Pattern], options: Options, window: Window) -> None:
        self.options, self.window, self.axis = options, window, patterns[0].axis
        self.samples = [Sample(pattern) for pattern in patterns]
        self._check()
        self.given = {} if options.smoothing is None else {"space": options.smoothing}
        if self.axis is None:
            self.given["time"] = 1.0
        elif options.time_smoothing is not None:
            self.given["time"] = options.time_smoothing / self.axis.length
        self.free = [name for name in Lengths._fields if name not in self.given]
        self.is_limited = False
        self.is_dear = self.axis is not None or len(patterns) >= MANY_GROUPS  # to search
        self.target = window.mesh if isinstance(window, Surface) else options.mesh
        if not isinstance(window, Surface):
            self.mesher = Mesher(window, np.vstack([sample.rows.xy for sample in self.samples]))
        if self.target is None and options.mesh_size is not None:
            self.target = self.mesher.even(options.mesh_size)
        if self.target is not None:  # now, and not after the meshes that lead to it
            self._check_size(self.target, Timeline.resolving(self.axis, self.given.get("time", 1)))

    def _check(self) -> None:
        if self.options.selector not in CRITERIA:
            raise UsageError(
                f"--selector {self.options.selector} is not one for finite elements. "
                f"Use {' or '.join(CRITERIA)}."
            )
        if self.axis is not None and self.axis.kind != "time":
            raise UsageError("Finite elements have no axis of depth. Use a kernel estimator.")
        if self.options.smoothing is None and all(s.rows.distinct < 2 for s in self.samples):
            raise DataError(
                "Choosing the smoothing takes events at two places or more, and these are all at "
                "one. Give --smoothing."
            )

    def _check_size(self, mesh: Mesh, timeline: Timeline) -> None:
        if len(mesh) * self._depth(timeline) > MAX_UNKNOWNS:
            raise UsageError(
                f"{len(mesh):,} nodes by {self._depth(timeline):.0f} splines in time pass the "
                f"limit of {MAX_UNKNOWNS:,} unknowns. Use a coarser mesh or a longer --step."
            )

    def climb(self) -> Stage:
        stage = self._scanned(self._first_mesh())
        for left in track(range(_STAGES, 0, -1), "Fitting on finer meshes"):
            following = self._towards(stage) if self.target else self._adapted(stage, left == 1)
            if following is None:
                break
            stage = following
        return stage

    def _first_mesh(self) -> Mesh:
        if self.target is None:
            return self.mesher.first()
        is_small = self.axis is None and len(self.target) < _SMALL_MESH
        if is_small or isinstance(self.window, Surface):
            return self.target
        return min(self.mesher.first(), self.target, key=len)

    def _scanned(self, mesh: Mesh) -> Stage:
        """Over the whole range of each length: in space first, which needs few knots in time."""
        if "time" in self.given:
            timeline = Timeline.resolving(self.axis, self.given["time"])
            return self._stage(mesh, timeline, None, self.free, mesh is self.target, scan=True)
        stage = self._stage(mesh, Timeline.resolving(self.axis, 1), None, self.free[:-1], scan=True)
        return self._stage(mesh, Timeline.of_steps(self.axis), stage, ["time"], scan=True)

    def _adapted(self, stage: Stage, must_end: bool) -> Stage | None:
        """On a mesh that follows the stage's estimates, or a step towards one. None if it does."""
        mesh, timeline = stage.model.mesh, self._timeline(stage)
        widths = np.min([fit.widths for fit in stage.fits], axis=0)
        budget = min(NODE_BUDGET, int(MAX_UNKNOWNS / 5 / self._depth(timeline)))
        lengths, largest, self.is_limited = self.mesher.wanted(mesh, widths, budget)
        # How many times too long the edges are, at all but a few of the events.
        lack = stage.at_events(mesh.spacing / lengths, 0.98)
        if self._is_final(stage) and (lack < 2 or len(mesh) > 0.7 * budget):
            return None
        is_last = lack < 4.5 or must_end
        mesh = self.mesher.graded(mesh.nodes, lengths, largest, budget, rough=not is_last)
        return self._stage(mesh, timeline, stage, self._unsettled(stage, is_last), is_last)

    def _towards(self, stage: Stage) -> Stage | None:
        """On the mesh that was asked for, or first on one with a fraction of its nodes."""
        mesh, nodes = self.target, len(stage.model.mesh)
        assert mesh is not None
        if self._is_final(stage):
            return None
        fewer = len(mesh) / (5 if self.is_dear else 9)
        if fewer > (1.3 if self.is_dear else 3) * nodes:
            between = self.mesher.even(max(self.mesher.side(fewer), stage.edge_length / 4))
            if 1.2 * nodes < len(between) < len(mesh) / 2:
                return self._stage(between, self._timeline(stage), stage, self.free)
        names = self._unsettled(stage, is_last=True) if len(mesh) < 9 * nodes else self.free
        return self._stage(mesh, self._timeline(stage), stage, names, is_last=True)

    def _unsettled(self, stage: Stage, is_last: bool) -> list[str]:
        """On a last mesh only two or three times as fine, a dear search finds much the same."""
        is_enough = is_last and self.is_dear and stage.searched == self.free
        return [] if is_enough or stage.is_settled else self.free

    def _timeline(self, stage: Stage) -> Timeline:
        timeline = Timeline.resolving(self.axis, stage.selection.lengths.time)
        if self.target is not None:
            self._check_size(self.target, timeline)
        return timeline

    def _depth(self, timeline: Timeline) -> float:
        return max(len(timeline), len(self.axis.labels if self.axis else ()) / _STEPS_PER_SPLINE)

    def _is_final(self, stage: Stage) -> bool:
        return stage.is_last and len(self._timeline(stage)) < 1.5 * len(stage.model.timeline)

    def _stage(
        self,
        mesh: Mesh,
        timeline: Timeline,
        before: Stage | None,
        names: list[str],
        is_last: bool = False,
        scan: bool = False,
    ) -> Stage:
        self._check_size(mesh, timeline)
        options = self.options
        model = Model(mesh, timeline, options.operator, self.window.area)
        starts: Sequence[Floats | None] = [None] * len(self.samples)
        if before is not None:
            starts = model.carried([fit.coefficients for fit in before.fits], before.model)
        criteria = [
            CRITERIA[options.selector](model, sample, start, options.seed)
            for sample, start in zip(self.samples, starts, strict=True)
        ]
        return Stage(self.window, criteria, before, self.given, names, is_last, scan)
