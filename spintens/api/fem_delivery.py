"""What to make of a finite-element fit: also its mesh, and on a surface a mesh with values."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np

from spintens.analysis.totals import Rescaled
from spintens.api import places
from spintens.api.delivery import Delivery
from spintens.api.fit import Fit
from spintens.api.reading import PathLike
from spintens.api.refusal import refuse
from spintens.api.report import Report
from spintens.api.report_file import claim_beside
from spintens.fem.intensity import FemIntensity
from spintens.fem.mesh import Mesh
from spintens.fem.surface import Surface
from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Intensity
from spintens.io.mesh import claim_surface, layer_of_meshes, write_surface
from spintens.io.read import Events
from spintens.io.write.outputs import Outputs
from spintens.io.write.vector import write_layers


class FemDelivery(Delivery):
    def __init__(
        self, events: Events, inputs: Iterable[object], save_mesh: PathLike | None, **products: Any
    ) -> None:
        self.save_mesh = save_mesh
        if not isinstance(events.pattern.window, Surface):
            super().__init__(events, inputs, **products)
            if save_mesh is not None:
                self.outputs.claim_vector(save_mesh)
            return
        planar = {f"--{name}": products.get(name.replace("-", "_")) for name in _PLANAR_OPTIONS}
        at = products.get("at", ())
        planar["--at FILE"] = len(at) > 0 and places.coordinates(at[0]) is None
        planar["--values count"] = products.get("values") == "count"
        refuse("a surface as --mesh", planar | {"--save-mesh": save_mesh})
        output = products.pop("output", None)
        super().__init__(events, inputs, **products)
        self.files = self._by_group(output)
        for path in self.files.values():
            claim_surface(self.outputs, path)
            claim_beside(self.outputs, path)

    def make(self, fit: Fit, also: Callable[[Outputs], None] | None = None) -> Report:
        if (path := self.save_mesh) is None:
            return super().make(fit, also)
        meshes = {label: _mesh_of(one) for label, one in fit.intensities.items()}
        if fit.common is not None:
            meshes = dict([meshes.popitem()])
        layer = layer_of_meshes(meshes, self.events.frame)
        return super().make(fit, lambda outputs: write_layers(outputs, path, {"mesh": layer}))

    def _draw(self, fit: Fit, files: dict[str | None, Path]) -> None:
        if not isinstance(surface := self.events.pattern.window, Surface):
            return super()._draw(fit, files)
        for label, path in files.items():
            values: dict[str, Floats] = {}
            for each in fit.intensities:
                if label in (None, each):
                    values |= self._at_nodes(fit, each, surface.mesh)
            if values:
                write_surface(self.outputs, path, surface.mesh, values)

    def _at_nodes(self, fit: Fit, label: str, mesh: Mesh) -> dict[str, Floats]:
        axis = self.events.pattern.axis
        known = places.described(fit, label, mesh.nodes, self.measure, self.uncertainty)
        known = {self.measure.values: known.pop("value"), **known}
        return {
            " ".join(filter(None, (name, label, step))): row
            for name, rows in known.items()
            for step, row in zip(axis.labels if axis else ("",), np.atleast_2d(rows), strict=True)
        }


_PLANAR_OPTIONS = ("res", "like", "dst-crs", "co", "plot")


def _mesh_of(intensity: Intensity) -> Mesh:
    shape = intensity.shape if isinstance(intensity, Rescaled) else intensity
    return cast(FemIntensity, shape).mesh
