#include <cmath>

#include "checks/clouds.h"
#include "core/dispatch.h"

namespace pointkit::ops {
namespace {

void check_points(const Check& check, const NamedCloud& cloud) {
  check.floats(cloud.name, cloud.points);
  check.rank(cloud.name, cloud.points, {2, 3}, "(N, D) or (B, N, D)");
}

}  // namespace

Clouds checked_clouds(const Check& check, const NamedCloud& cloud) {
  const auto& [name, points, counts_name, counts] = cloud;
  check_points(check, cloud);
  if (points.extent(-1) == 0)
    check.fail(Name{name}, " must have a D of at least 1, but has shape ",
               to_string(points.shape()));
  check.sortable("points in a batch", points.size() / points.extent(-1));
  Clouds clouds = points.rank() == 3
                      ? check.padded(counts_name, counts, name, points.extent(0), points.extent(1))
                  : counts ? check.stacked(counts_name, *counts, name, points.extent(0))
                           : Clouds::single(points.extent(0));
  check.cloud_size(clouds);
  return clouds;
}

CloudPairs checked_pairs(const Check& check, const NamedCloud& x, const NamedCloud& y) {
  check_points(check, x);
  check_points(check, y);
  const std::int64_t dims = x.points.extent(-1);
  if (x.points.rank() != y.points.rank() || y.points.extent(-1) != dims) {
    check.fail(Name{x.name}, " and ", Name{y.name},
               " must have the same rank and the same D, but have shapes ",
               to_string(x.points.shape()), " and ", to_string(y.points.shape()));
  }
  if (x.points.rank() == 2) check.both_counts(x.counts_name, x.counts, y.counts_name, y.counts);
  CloudPairs pairs = {dims, checked_clouds(check, x), checked_clouds(check, y), {}, {}};
  pairs.x_to_y = check.segments(x.name, pairs.x, y.name, pairs.y);
  pairs.y_to_x = check.segments(y.name, pairs.y, x.name, pairs.x);
  return pairs;
}

Selection checked_ball(const Check& check, const Ball& ball, std::int64_t k, DType dtype) {
  if (!(ball.radius >= 0)) check.fail("`radius` must be 0 or more, but is ", ball.radius);
  if (std::isnan(ball.min_radius) || ball.min_radius < 0 || ball.min_radius > ball.radius) {
    check.fail("`min_radius` must be from 0 to the `radius` ", ball.radius, ", but is ",
               ball.min_radius);
  }
  return visit_real(dtype, [&]<class T> {
    const auto square = [](double radius) {
      return static_cast<T>(radius) * static_cast<T>(radius);
    };
    const T outside = square(ball.radius);
    return Selection{Norm::l2,
                     k,
                     square(ball.min_radius),
                     outside > 0 ? std::nextafter(outside, T{0}) : -1,
                     true,
                     ball.keeps_centre ? 0.0 : -1.0};
  });
}

Extents per_point(const ConstView& cloud) { return Extents(cloud.shape()).first(cloud.rank() - 1); }

Shape per_point(const ConstView& cloud, std::initializer_list<std::int64_t> extents) {
  Shape shape(cloud.shape().begin(), cloud.shape().end() - 1);
  shape.insert(shape.end(), extents);
  return shape;
}

}  // namespace pointkit::ops
