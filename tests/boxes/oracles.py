"""Boxes as polygons, and the operators as plain loops."""

import cmath
from fractions import Fraction

import numpy as np
import torch

import pointkit
import support
from voxels.oracles import scatter


def solid(boxes, bev=False):
    """As float64 with 7 columns. A flat box has z 0 and dz 1."""
    boxes = np.array(boxes, np.float64)
    if boxes.shape[-1] == 5:
        boxes, bev = boxes[..., [0, 1, 0, 2, 3, 0, 4]], True
    if bev:
        boxes[..., [2, 5]] = 0, 1
    return boxes


def corners(x, y, length, width, cos, sin):
    offsets = [(u * length / 2, v * width / 2) for u, v in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
    return [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in offsets]


def measures(a, b, bev=False):
    """The overlap and the IoU of pairs, which may broadcast.

    A GPU is held to our CPU's result, which is held to Shapely's, so it needs no Shapely.
    """
    a, b = solid(a, bev), solid(b, bev)
    if not support.is_for_a_gpu:
        return _shapely_measures(a, b)
    pairs = [torch.tensor(boxes) for boxes in np.broadcast_arrays(a, b)]
    return [np.asarray(f(*pairs, paired=True)) for f in (pointkit.box_overlap, pointkit.box_iou)]


def _shapely_measures(a, b):
    import shapely

    are_finite = np.isfinite(a).all(-1) & np.isfinite(b).all(-1)
    a, b = (
        np.where(np.isfinite(box) & (box[..., 3:6] > 0).all(-1)[..., None], box, 0)
        for box in (a, b)
    )

    def polygons(box):
        x, y, _, length, width, _, yaw = np.moveaxis(box, -1, 0)
        outline = np.array(corners(x, y, length, width, np.cos(yaw), np.sin(yaw)))
        return shapely.convex_hull(shapely.multipoints(np.moveaxis(outline, (0, 1), (-2, -1))))

    top = np.minimum(a[..., 2] + a[..., 5] / 2, b[..., 2] + b[..., 5] / 2)
    bottom = np.maximum(a[..., 2] - a[..., 5] / 2, b[..., 2] - b[..., 5] / 2)
    overlap = shapely.area(shapely.intersection(polygons(a), polygons(b))) * (top - bottom).clip(0)
    union = a[..., 3:6].prod(-1) + b[..., 3:6].prod(-1) - overlap
    return [np.where(are_finite, r, np.nan) for r in (overlap, overlap / np.where(union, union, 1))]


def clipped_measures(a, b, direction):
    """The same for one pair of solid boxes, by clipping in their own kind of number."""
    polygon, window = (corners(*box[:2], *box[3:5], *direction(box[6])) for box in (a, b))

    def edges(points):
        return zip(points, points[1:] + points[:1], strict=True)

    for (x0, y0), (x1, y1) in edges(window):
        kept = []
        for p, q in edges(polygon):
            s, t = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in (p, q))
            kept += [p] * (s.real >= 0)
            if (s.real >= 0) != (t.real >= 0):
                kept.append(tuple(u + (v - u) * s / (s - t) for u, v in zip(p, q, strict=True)))
        polygon = kept
    area = sum(p[0] * q[1] - p[1] * q[0] for p, q in edges(polygon)) / 2
    top = min(a[2] + a[5] / 2, b[2] + b[5] / 2, key=lambda z: z.real)
    bottom = max(a[2] - a[5] / 2, b[2] - b[5] / 2, key=lambda z: z.real)
    overlap = area * max(top - bottom, 0, key=lambda z: z.real)
    return overlap, overlap / (a[3] * a[4] * a[5] + b[3] * b[4] * b[5] - overlap)


def exact_direction(angle):
    """The cosine and sine, to 2^-120."""
    sums, term, power = [0, 0], 2**200, 0
    while abs(term) > 1:
        sums[power % 2] += term if power % 4 < 2 else -term
        power += 1
        term = int(term * angle / power)
    return [Fraction(total, 2**200) for total in sums]


def exact_iou(a, b):
    boxes = ([Fraction(number) for number in solid(box)] for box in (a, b))
    return float(clipped_measures(*boxes, exact_direction)[1])


def gradients(a, b, weights, measure):
    """By imaginary steps, which subtract nothing and so lose no digit."""
    both = np.concatenate([solid(a), solid(b)], axis=-1)
    found = np.zeros_like(both)
    for pair, column in np.ndindex(both.shape):
        moved = (both[pair] + 1e-30j * (np.arange(14) == column)).tolist()
        results = clipped_measures(moved[:7], moved[7:], lambda t: (cmath.cos(t), cmath.sin(t)))
        found[pair, column] = results[measure].imag * 1e30 * float(weights[pair])
    columns = list(range(7)) if a.shape[-1] == 7 else [0, 1, 3, 4, 6]
    return found[:, :7][:, columns].astype(a.dtype), found[:, 7:][:, columns].astype(b.dtype)


def nms(iou, scores, threshold, labels=None):
    kept = []
    for box in np.argsort(-scores.astype(np.float64), kind="stable"):
        rivals = [other for other in kept if labels is None or labels[other] == labels[box]]
        if not (iou[rivals, box] > threshold).any():
            kept.append(box)
    return np.array(kept, np.int64)


def local_places(points, boxes):
    """(N, M, 3): each point in each box's frame."""
    is_flat, boxes, points = boxes.shape[-1] == 5, solid(boxes), points.astype(np.float64)
    x, y = points[:, :1] - boxes[:, 0], points[:, 1:2] - boxes[:, 1]
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    z = np.zeros_like(x) if is_flat else points[:, 2:3] - boxes[:, 2]
    return np.stack([x * cos + y * sin, y * cos - x * sin, z], axis=-1)


def mask(points, boxes):
    sizes = solid(boxes)[:, 3:6]
    are_solid = np.isfinite(solid(boxes)).all(-1) & (sizes > 0).all(-1)
    return (np.abs(local_places(points, boxes)) <= sizes / 2).all(-1) & are_solid


def points_in_boxes(points, boxes):
    inside = np.pad(mask(points, boxes), [(0, 0), (0, 1)], constant_values=True).argmax(1)
    return np.where(inside < len(boxes), inside, -1)


def box_query(boxes, points, k):
    inside, idx = mask(points, boxes), np.full((len(boxes), k), -1)
    for box, slots in enumerate(idx):
        held = np.flatnonzero(inside[:, box])[:k]
        slots[: len(held)] = held
    return idx, inside.sum(0)


def cells_of_points(boxes, points, shape, max_points):
    """For each box, each point's cell or -1."""
    sizes = solid(boxes)[:, 3:6]
    places = np.minimum(
        (local_places(points, boxes) + sizes / 2) * shape / sizes, np.add(shape, -1)
    )
    for box, inside in enumerate(mask(points, boxes).T):
        cells = np.full(len(points), -1)
        cells[inside] = np.ravel_multi_index(places[inside, box].astype(int).T, shape)
        for cell in np.unique(cells) if max_points is not None else ():
            cells[np.flatnonzero(cells == cell)[max_points:]] = -1
        yield cells


def roi_pool(boxes, points, features, shape, reduce, max_points):
    y = np.zeros((len(boxes), *shape, features.shape[1]), features.dtype)
    for box, cells in enumerate(cells_of_points(boxes, points, shape, max_points)):
        y[box] = scatter(features, cells, np.prod(shape), reduce)[0].reshape(y.shape[1:])
    return y


def roi_pool_grad(boxes, points, features, grad_y, reduce, max_points):
    shape, total = grad_y.shape[1:4], np.zeros(features.shape)
    for box, cells in enumerate(cells_of_points(boxes, points, shape, max_points)):
        grad = grad_y[box].reshape(np.prod(shape), features.shape[1]).astype(np.float64)
        winners = scatter(features, cells, len(grad), reduce)[-1]
        for point in np.flatnonzero(cells >= 0):
            term = grad[cells[point]] / ((cells == cells[point]).sum() if reduce == "mean" else 1)
            is_extreme = reduce in ("max", "min")
            total[point] += (
                np.where(winners[cells[point]] == point, term, 0) if is_extreme else term
            )
    return total.astype(features.dtype)
