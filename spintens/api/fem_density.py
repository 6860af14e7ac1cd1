"""The penalised-likelihood estimate, on a mesh."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from spintens.api.delivery import Products
from spintens.api.fem_choice import FemChooser, Numbers
from spintens.api.fem_delivery import FemDelivery
from spintens.api.fit import Fit
from spintens.api.keywords import checking_keywords
from spintens.api.reading import Length, PathLike, Points, TimedReading, WindowLike, read
from spintens.api.refusal import refuse
from spintens.api.report import Report
from spintens.errors import UsageError
from spintens.fem.mesh import Mesh
from spintens.fem.surface import Surface
from spintens.io import mesh as mesh_files
from spintens.io.read import Events, Source, read_events, read_layer

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MeshLike: TypeAlias = "PathLike | GeoDataFrame | Mesh"


class FemFit(Fit):
    """Each of its intensities also has `.mesh`, and `.log_density` at the mesh's nodes.

    With time, those belong to its `.shape`: the estimate before the steps get their totals.
    """

    @property
    def smoothing(self) -> Any:
        """The smoothing length; by group where each has its own."""
        return self._chosen(lambda keys: keys["smoothing"]["length"])

    @checking_keywords
    def write(
        self,
        output: PathLike | None = None,
        *,
        save_mesh: PathLike | None = None,
        **products: Unpack[Products],
    ) -> Report:
        """Write what the command would, all of it or none, and return the report."""
        delivery = FemDelivery(self.events, self.inputs, save_mesh, output=output, **products)
        return delivery.make(self)


@checking_keywords
def fem_density(
    points: Points,
    window: "WindowLike | None" = None,
    *,
    smoothing: Length | None = None,
    lambda_: float | None = None,
    time_bandwidth: Length | None = None,
    selector: str | None = None,
    mesh_size: Length | None = None,
    mesh: "MeshLike | None" = None,
    anisotropy: Numbers | None = None,
    diffusion: Numbers | PathLike | None = None,
    transport: Numbers | PathLike | None = None,
    reaction: Numbers | PathLike | None = None,
    separately: bool = False,
    seed: int = 0,
    **reading: Unpack[TimedReading],
) -> FemFit:
    """Estimate the intensity within the window's shape. What is not given is chosen from the data.

    `mesh` is a layer of triangles, which is then the window, or a surface: a file that meshio
    reads, or a `Mesh` with nodes in three dimensions.
    """
    events, triangles = read_on_mesh(points, window, mesh, **reading)
    choose = FemChooser(
        events.frame,
        events.pattern,
        smoothing=smoothing,
        lambda_=lambda_,
        time_bandwidth=time_bandwidth,
        selector=selector,
        mesh_size=mesh_size,
        mesh=triangles,
        anisotropy=anisotropy,
        diffusion=diffusion,
        transport=transport,
        reaction=reaction,
        seed=seed,
    )
    return FemFit("fem-density", events, choose, separately, [diffusion, transport, reaction])


def read_on_mesh(
    points: Points,
    window: "WindowLike | None" = None,
    mesh: "MeshLike | None" = None,
    **reading: Any,
) -> tuple[Events, Mesh | None]:
    """The events, and the mesh in their working coordinates."""
    if mesh is None or (isinstance(mesh, Mesh) and isinstance(points, Events)):
        return read(points, window, **reading), mesh
    if isinstance(points, Events):
        raise UsageError("A mesh is the events' window, so give the points as they are, unread.")
    window_options = {
        f"--window-{name}": reading.get(f"window_{name}") for name in ("layer", "where")
    }
    refuse("--mesh, which is the window", {"--window": window, **window_options})
    if isinstance(mesh, Mesh) and mesh.nodes.shape[1] == 2:
        raise UsageError("Give a planar mesh as a layer of triangles.")
    if isinstance(mesh, Mesh) or mesh_files.is_surface_file(mesh):
        triangles = mesh if isinstance(mesh, Mesh) else mesh_files.read_surface(mesh)
        events = _on_surface(read_events(Source(points, surface=True, **reading)), triangles)
    else:
        events, triangles = _on_layer(points, read_layer(mesh), reading)
    if isinstance(mesh, str | os.PathLike):
        events = replace(events, window_source=os.fspath(mesh), inputs=(*events.inputs, Path(mesh)))
    return events, triangles


def _on_layer(points: Points, layer: "GeoDataFrame", reading: Any) -> tuple[Events, Mesh]:
    mesh, shape = mesh_files.mesh_of_layer(layer)
    events = read(points, type(layer)(geometry=[shape], crs=layer.crs), **reading)
    if events.frame.spherical:
        raise UsageError(
            "This mesh is too large for a plane, and --mesh is not supported on the globe. "
            "Give the area as --window, with --mesh-size."
        )
    return events, Mesh(events.frame.to_working(mesh.nodes, layer.crs), mesh.triangles)


def _on_surface(events: Events, mesh: Mesh) -> Events:
    surface = Surface(mesh, events.pattern.xy)
    note = (
        "Each point was moved to the nearest place on the surface. "
        f"The greatest distance was {surface.greatest_distance:.3g}."
    )
    pattern = replace(events.pattern, xy=surface.events, window=surface)
    return replace(events, pattern=pattern, notes=[*events.notes, note])
