"""Meshes in files: a layer of triangles for a window, and meshio's formats for a surface."""

import io
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from spintens.errors import DataError, UsageError
from spintens.fem.mesh import NEXT, Mesh
from spintens.geometry import sphere
from spintens.geometry.arrays import Floats, ranks
from spintens.geometry.frame import Frame
from spintens.io.write.outputs import Outputs, PathLike

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Other formats that meshio writes would silently drop the values, or refuse them.
_HOLD_VALUES = (".vtu", ".vtk", ".ply", ".xdmf", ".xmf", ".msh", ".med", ".h5m", ".avs", ".dat")


def is_surface_file(path: object) -> bool:
    import meshio

    return isinstance(path, str | Path) and Path(path).name.lower().endswith(
        tuple(meshio.extension_to_filetypes)
    )


def read_surface(path: PathLike) -> Mesh:
    """Its triangles; a face with more corners becomes a fan of them."""
    import meshio

    if not Path(path).is_file():
        raise DataError(f"There is no file {path}. Check the name given as --mesh.")
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            found = meshio.read(path)
    except (Exception, SystemExit) as error:  # its readers raise anything, and it even exits
        raise DataError(f"Cannot read {path} as a mesh. Save it again as PLY or VTU.") from error
    faces = [block.data for block in found.cells if block.type in ("triangle", "quad", "polygon")]
    fans = [face[:, [0, k, k + 1]] for face in faces for k in range(1, face.shape[1] - 1)]
    if not fans:
        raise DataError(f"{path} holds no triangles or other faces. Give a mesh of a surface.")
    nodes, triangles = np.zeros((len(found.points), 3)), np.vstack(fans).astype(np.intp)
    nodes[:, : found.points.shape[1]] = found.points[:, :3]  # an OBJ's colours may follow
    if not np.isfinite(nodes).all() or ((triangles < 0) | (triangles >= len(nodes))).any():
        raise DataError(f"{path} has a face whose corner is missing or not finite. Repair it.")
    return _welded(nodes, triangles)


def _welded(nodes: Floats, triangles: np.ndarray) -> Mesh:
    """Files repeat a node for each face or texture. The first of them stands for all."""
    place = ranks(*nodes.T)
    triangles = np.unique(place, return_index=True)[1][place][triangles]
    once = np.unique(ranks(*np.sort(triangles, axis=1).T), return_index=True)[1]
    return Mesh.cleaned(nodes, triangles[np.sort(once)])


def claim_surface(outputs: Outputs, path: PathLike) -> None:
    if Path(path).suffix.lower() not in _HOLD_VALUES:
        raise UsageError(
            f"On a surface the result is a mesh with values, which {path} cannot hold. "
            "End the name in .vtu, .vtk or .ply."
        )
    outputs.claim(path)


def write_surface(
    outputs: Outputs, path: PathLike, mesh: Mesh, values: Mapping[str, Floats]
) -> None:
    import meshio

    arrays: dict[str, Floats] = {}
    for name, at_nodes in values.items():
        # meshio writes names into headers and XML as they are.
        name = "".join(c if c.isalnum() or c in "-." else "_" for c in name)
        while name in arrays:
            name += "_"
        arrays[name] = at_nodes
    surface = meshio.Mesh(mesh.nodes, [("triangle", mesh.triangles.astype(np.int32))], arrays)
    with outputs.writing(path) as temporary:
        try:
            surface.write(temporary, "gmsh" if temporary.suffix.lower() == ".msh" else None)
        except ImportError as error:
            raise OSError(f"this format needs the package {error.name}; .vtu does not") from error


def mesh_of_layer(layer: "GeoDataFrame") -> tuple[Mesh, shapely.Geometry]:
    """In the layer's own coordinates, with the area that the triangles cover."""
    shapes = shapely.get_parts(layer.geometry.to_numpy())
    is_triangle = (shapely.get_dimensions(shapes) == 2) & (shapely.get_num_coordinates(shapes) == 4)
    if not len(shapes) or not is_triangle.all():
        raise DataError(
            f"--mesh takes a layer of triangles, and {(~is_triangle).sum():,} of its "
            f"{len(shapes):,} shapes are not. For a study area, use --window."
        )
    corners = shapely.get_coordinates(shapes).reshape(-1, 4, 2)[:, :3].reshape(-1, 2)
    mesh = _welded(corners, np.arange(len(corners)).reshape(-1, 3))
    rim = shapely.linestrings(mesh.nodes[mesh.edges[mesh.edge_of[mesh.is_rim]]])
    faces = shapely.get_parts(shapely.polygonize(rim))
    inner = shapely.get_coordinates(shapely.point_on_surface(faces))
    shape = shapely.union_all(faces[mesh.plane.search(inner) >= 0])
    if not shapely.multilinestrings(rim).is_simple or abs(shape.area / mesh.area - 1) > 1e-6:
        raise DataError(
            "The triangles of --mesh overlap, or meet other than edge to edge. "
            "Give one conforming mesh, such as --save-mesh writes."
        )
    return mesh, shape


def layer_of_meshes(meshes: Mapping[str, Mesh], frame: Frame) -> "GeoDataFrame":
    """With several, the column `group` tells them apart."""
    from geopandas import GeoDataFrame

    corners = np.vstack([mesh.corners for mesh in meshes.values()])
    shapes = (
        _on_globe(corners) if frame.spherical else shapely.polygons(corners / frame.metres_per_unit)
    )
    columns = {"area": np.concatenate([mesh.areas for mesh in meshes.values()])}
    if len(meshes) > 1:
        columns["group"] = np.repeat(list(meshes), [len(m.triangles) for m in meshes.values()])
    return GeoDataFrame(columns, geometry=shapes, crs=frame.crs)


def _on_globe(corners: Floats) -> np.ndarray:
    """In degrees: cut at 180°, and closed over a pole that they surround."""
    lonlat = sphere.to_lonlat(corners.reshape(-1, 3)).reshape(-1, 3, 2)
    shapes = shapely.polygons(lonlat)
    for row in np.flatnonzero(np.ptp(lonlat[:, :, 0], axis=1) > 180):
        lon, lat = lonlat[row, [0, *NEXT]].T
        ring = list(zip(lon := np.unwrap(lon, period=360), lat, strict=True))
        if abs(lon[-1] - lon[0]) > 180:
            ring += [(end, np.copysign(90, lat[0])) for end in (lon[-1], lon[0])]
        shapes[row] = sphere.wrap(shapely.Polygon(ring).buffer(0))
    return shapes
