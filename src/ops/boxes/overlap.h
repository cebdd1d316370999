#pragma once

#include "ops/boxes/box.h"

// In the frame of box a, press the outline of box b into a's rectangle. What it then encloses is
// their overlap: the integral of x dy along it, with both clamped. That is continuous in both
// boxes, so shared edges and corners are no special cases, and no polygon is built.
namespace pointkit::geometry {

enum class Measure : std::uint8_t { overlap, iou };

/// A direction, with its reciprocals.
template <class R>
struct Heading {
  R x, y;
  R per_x, per_y;

  [[nodiscard]] POINTKIT_PORTABLE Heading turned_left() const { return {-y, x, -per_y, per_x}; }
};

/// Finite, so that it can be multiplied by 0.
template <class R>
POINTKIT_PORTABLE R finite_inverse(R value) {
  constexpr double kAsGoodAsZero = 1e-30;
  return 1.0 / select(abs(value) < R(kAsGoodAsZero), R(kAsGoodAsZero), value);
}

/// Box b, seen from box a.
template <class R>
struct Pose {
  Place<R> centre;
  Heading<R> heading;
};

template <class R>
POINTKIT_PORTABLE Pose<R> pose_of(const Box<R>& a, const Box<R>& b) {
  const R sin = a.cos * b.sin - a.sin * b.cos;
  const R rounded = a.cos * b.cos + a.sin * b.sin;
  // So that a box covers itself to the last bit.
  const R cos = select(sin == R(0.0), select(rounded < R(0.0), R(-1.0), R(1.0)), rounded);
  return {seen_from(a, Place<R>{b.x, b.y, b.z}),
          {cos, sin, finite_inverse(cos), finite_inverse(sin)}};
}

/// The points `middle + t * heading`, for t within `half` of 0.
template <class R>
struct Edge {
  R x, y;
  Heading<R> heading;
  R half;
};

/// Anticlockwise, from the one that b's own x points at.
template <int Number, class R>
POINTKIT_PORTABLE Edge<R> edge_of(const Box<R>& b, const Pose<R>& pose) {
  Heading<R> normal = pose.heading;
  for (int turn = 0; turn < Number; ++turn) normal = normal.turned_left();
  const R distance = Number % 2 == 0 ? b.half_x : b.half_y;
  return {pose.centre.x + distance * normal.x, pose.centre.y + distance * normal.y,
          normal.turned_left(), Number % 2 == 0 ? b.half_y : b.half_x};
}

template <class R>
struct Stretch {
  R from, to;
};

/// The part of `stretch` where `start + t / per_step` is within `half` of 0.
template <class R>
POINTKIT_PORTABLE Stretch<R> within(const Stretch<R>& stretch, R start, R per_step, R half) {
  const R one = (-half - start) * per_step;
  const R other = (half - start) * per_step;
  return {clamp(min(one, other), stretch.from, stretch.to),
          clamp(max(one, other), stretch.from, stretch.to)};
}

template <class R>
POINTKIT_PORTABLE R pressed_area(const Box<R>& a, const Edge<R>& edge) {
  const Stretch<R> level = within({-edge.half, edge.half}, edge.y, edge.heading.per_y, a.half_y);
  const Stretch<R> inside = within(level, edge.x, edge.heading.per_x, a.half_x);
  const R first = clamp(edge.x + edge.heading.x * inside.from, -a.half_x, a.half_x);
  const R last = clamp(edge.x + edge.heading.x * inside.to, -a.half_x, a.half_x);
  const R middle = (inside.from + inside.to) * 0.5;
  return edge.heading.y * ((level.to - level.from) * last + (middle - level.from) * (first - last));
}

template <class R>
POINTKIT_PORTABLE R area_of(const Box<R>& box) {
  return 4.0 * box.half_x * box.half_y;
}

template <class R>
POINTKIT_PORTABLE R volume_of(const Box<R>& box) {
  return area_of(box) * (2.0 * box.half_z);
}

template <class R>
POINTKIT_PORTABLE R shared_area(const Box<R>& a, const Box<R>& b, const Pose<R>& pose) {
  const R area = (pressed_area(a, edge_of<0>(b, pose)) + pressed_area(a, edge_of<2>(b, pose))) +
                 (pressed_area(a, edge_of<1>(b, pose)) + pressed_area(a, edge_of<3>(b, pose)));
  // For boxes that a line separates, that sum is rounding noise where it must be 0.
  const Place<R>& at = pose.centre;
  const R cos = abs(pose.heading.x);
  const R sin = abs(pose.heading.y);
  const R along = at.x * pose.heading.x + at.y * pose.heading.y;
  const R across = at.y * pose.heading.x - at.x * pose.heading.y;
  const R depth = min(min(a.half_x + (cos * b.half_x + sin * b.half_y) - abs(at.x),
                          a.half_y + (sin * b.half_x + cos * b.half_y) - abs(at.y)),
                      min(b.half_x + (cos * a.half_x + sin * a.half_y) - abs(along),
                          b.half_y + (sin * a.half_x + cos * a.half_y) - abs(across)));
  const R zero(0.0);
  return select(depth > zero, select(area > zero, min(area, min(area_of(a), area_of(b))), zero),
                zero);
}

template <class R>
POINTKIT_PORTABLE R shared_height(const Box<R>& a, const Box<R>& b, const Pose<R>& pose) {
  const R rise = pose.centre.z;
  const R height = min(a.half_z, rise + b.half_z) - max(-a.half_z, rise - b.half_z);
  return clamp(height, R(0.0), 2.0 * min(a.half_z, b.half_z));
}

/// `value`, or NaN if either box is not finite.
template <class R>
POINTKIT_PORTABLE R if_finite(const Box<R>& a, const Box<R>& b, R value) {
  return select(a.half_x + b.half_x >= R(0.0), value, R(kNotANumber));
}

template <class R>
POINTKIT_PORTABLE R measure(Measure what, const Box<R>& a, const Box<R>& b) {
  const Pose<R> pose = pose_of(a, b);
  R result = shared_area(a, b, pose) * shared_height(a, b, pose);
  if (what == Measure::iou) {
    const R iou = result / ((volume_of(a) + volume_of(b)) - result);
    result = select(iou > R(0.0), min(iou, R(1.0)), R(0.0));  // two empty boxes give 0 / 0
  }
  return if_finite(a, b, result);
}

/// How much of an edge is inside box a, and the moment of that part about the edge's middle.
template <class R>
struct Inside {
  R length, moment;
};

/// An edge that lies along one of a's counts half.
template <class R>
POINTKIT_PORTABLE Inside<R> inside_of(const Box<R>& a, const Edge<R>& edge) {
  const R zero(0.0);
  const R one(1.0);
  const R on_x = select(abs(edge.heading.x) + abs(abs(edge.x) - a.half_x) == zero, one, zero);
  const R on_y = select(abs(edge.heading.y) + abs(abs(edge.y) - a.half_y) == zero, one, zero);
  const Stretch<R> level =
      within({-edge.half, edge.half}, edge.y, edge.heading.per_y, a.half_y * (on_y + 1.0));
  const Stretch<R> part = within(level, edge.x, edge.heading.per_x, a.half_x * (on_x + 1.0));
  const R length = (part.to - part.from) * (1.0 - 0.5 * (on_x + on_y));
  return {length, length * (part.from + part.to) * 0.5};
}

/// 1 below the limit, 1/2 at it, and 0 above.
template <class R>
POINTKIT_PORTABLE R share_below(R value, R limit) {
  return select(value < limit, R(1.0), select(value == limit, R(0.5), R(0.0)));
}

/// The derivatives of `measure` by the parameters of b. The overlap grows by what those parts of
/// b's faces sweep that are inside a.
template <class R>
POINTKIT_PORTABLE Parameters<R> slopes(Measure what, const Box<R>& a, const Box<R>& b) {
  const Pose<R> pose = pose_of(a, b);
  const R area = shared_area(a, b, pose);
  const R height = shared_height(a, b, pose);
  const Inside<R> front = inside_of(a, edge_of<0>(b, pose));
  const Inside<R> left = inside_of(a, edge_of<1>(b, pose));
  const Inside<R> back = inside_of(a, edge_of<2>(b, pose));
  const Inside<R> right = inside_of(a, edge_of<3>(b, pose));
  const R top = share_below(pose.centre.z + b.half_z, a.half_z);
  const R bottom = share_below(-a.half_z, pose.centre.z - b.half_z);
  const R along = (front.length - back.length) * height;
  const R across = (left.length - right.length) * height;
  Parameters<R> result = {along * b.cos - across * b.sin,
                          along * b.sin + across * b.cos,
                          (top - bottom) * area,
                          (front.length + back.length) * 0.5 * height,
                          (left.length + right.length) * 0.5 * height,
                          (top + bottom) * 0.5 * area,
                          -((front.moment + back.moment) + (left.moment + right.moment)) * height};
  const R overlap = area * height;
  if (what == Measure::iou) {
    const R both = volume_of(a) + volume_of(b);
    const R per_union = 1.0 / (both - overlap);
    const R gain = both * per_union;
    const R iou = overlap * per_union;
    for (R& slope : result) slope = slope * gain;
    result[3] = result[3] - iou * (4.0 * b.half_y * b.half_z);
    result[4] = result[4] - iou * (4.0 * b.half_x * b.half_z);
    result[5] = result[5] - iou * area_of(b);
    for (R& slope : result) slope = slope * per_union;
  }
  // Adding 0 drops the sign of a zero, which xsimd's negation does not flip with AVX-512.
  for (R& slope : result) slope = if_finite(a, b, select(overlap > R(0.0), slope + 0.0, R(0.0)));
  return result;
}

}  // namespace pointkit::geometry
