"""Points drawn evenly from the surface of a mesh."""

import zlib

import numpy as np

from pointkit._calls.description import Array
from pointkit._extras import need
from pointkit._io.stored import Polygons, places_of_runs


def _normals(triangles: Array) -> Array:
    """As long as twice the area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _ears(outline: Array, normal: Array) -> Array:
    earcut = need("mapbox_earcut", "io", "sampling a concave face")
    # Seen along the normal, so that the outline and the triangles both turn to the left.
    axis = np.abs(normal).argmax()
    plane = [(axis + 1) % 3, (axis + 2) % 3][:: 1 if normal[axis] > 0 else -1]
    flat = np.ascontiguousarray(outline[:, plane] - outline[0, plane])
    return outline[
        earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    ]


def _triangles(vertices: Array, polygons: Polygons) -> Array:
    """(T, 3, 3). A fan covers a polygon, unless one of its triangles faces backwards."""
    sizes, corners = polygons
    if (is_wrong := ~((corners >= 0) & (corners < len(vertices)) & (corners % 1 == 0))).any():
        raise ValueError(
            f"a face has the vertex {corners[is_wrong][0]:.12g}, counted from 0, but there are "
            f"{len(vertices):,}"
        )
    corners, starts, counts = corners.astype(np.int64), sizes.cumsum() - sizes, (sizes - 2).clip(0)
    owners = np.arange(len(sizes)).repeat(counts)
    second = places_of_runs(starts + 1, counts)
    fans = vertices[corners[np.stack([starts[owners], second, second + 1], axis=1)]]
    if not np.isfinite(fans).all():
        raise ValueError("a face has a vertex that is not finite")
    if sizes.max(initial=0) <= 3:
        return fans
    normals = _normals(fans)
    whole = np.stack([np.bincount(owners, part, len(sizes)) for part in normals.T], axis=1)
    facing = (normals * whole[owners]).sum(axis=1)
    concave = np.unique(owners[facing < -1e-6 * np.square(whole).sum(axis=1)[owners]])
    ears = [_ears(vertices[corners[starts[n] :][: sizes[n]]], whole[n]) for n in concave]
    return np.concatenate([fans[~np.isin(owners, concave)], *ears])


def sample_surface(vertices: Array, polygons: Polygons, count: int, seed: int) -> Array:
    """(count, 6): points, and the unit normals of their faces."""
    with np.errstate(over="ignore", invalid="ignore"):
        triangles = _triangles(vertices.astype(np.float64), polygons)
        normals = _normals(triangles)
        areas = np.linalg.norm(normals, axis=1)
    if not 0 < areas.sum() < np.inf:
        raise ValueError("its faces have no area that can be sampled; 0 samples give its vertices")
    # With the same draws, two meshes would score better for being cut into the same triangles.
    random = np.random.default_rng([seed, zlib.crc32(triangles.tobytes())]).random
    ends = areas.cumsum()
    chosen = ends.searchsorted((1 - random(count)) * ends[-1])
    across, along = np.sqrt(random((count, 1))), random((count, 1))
    a, b, c = triangles[chosen].transpose(1, 0, 2)
    points = a + across * (b - a + along * (c - b))
    return np.hstack([points, normals[chosen] / areas[chosen, None]]).astype(vertices.dtype)
