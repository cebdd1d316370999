#include "voxels/merging.h"

namespace pointkit::test {
namespace {

// Powers of two, so that cells are the same in every precision.
constexpr VoxelSize kVoxelSize = {0.5, 2, 1};
constexpr Bounds kBounds = {-2, -2, -1, 2, 4, 2};

/// Of a padded batch, by cloud and cell.
Groups voxels_of(const Array& points, const Values& lengths, const std::optional<Bounds>& bounds) {
  const std::int64_t size = (*points).extent(1);
  const std::int64_t width = (*points).extent(2);
  Groups::Keys keys;
  for (std::int64_t row = 0; row < points.size() / width; ++row) {
    const std::int64_t cloud = row / size;
    Values key = {static_cast<double>(cloud)};
    bool kept = row % size < lengths[cloud];
    for (int axis = 0; axis < 3; ++axis) {
      const double p = points[row * width + axis];
      kept &= std::isfinite(p) && (!bounds || (p >= (*bounds)[axis] && p < (*bounds)[axis + 3]));
      key.push_back(std::floor((p - (bounds ? (*bounds)[axis] : 0)) / kVoxelSize[axis]) + 0.0);
    }
    keys.push_back(kept ? std::optional(key) : std::nullopt);
  }
  return {keys, true};
}

void check_voxelize(const Array& points, const Array& features, const Values& lengths,
                    const std::optional<Bounds>& bounds, const Context& context) {
  const Groups groups = voxels_of(points, lengths, bounds);
  const Array counts(DType::int32, {std::ssize(lengths)}, lengths);
  const Array coords(bounds ? DType::int32 : DType::int64, {groups.count(), 4});
  const Array means((*features).dtype(), {groups.count()});
  const Array inverse(DType::int32, (*features).shape());
  const Array num_points(DType::int64, {groups.count()});
  ASSERT_EQ(voxelize(*points, kVoxelSize, {*coords, *means, *inverse, *num_points},
                     {.bounds = bounds, .features = *features, .counts = *counts}, context),
            groups.count());
  ASSERT_TRUE(coords.holds(groups.keys()));
  ASSERT_TRUE(means.holds(groups.merged(features, 1, Reduce::mean)));
  ASSERT_TRUE(inverse.holds(groups.inverse()));
  ASSERT_TRUE(num_points.holds(groups.sizes()));
}

TEST_P(Operators, VoxelizeMatchesAPlainLoop) {
  const auto check = [&](DType dtype, std::int64_t size, std::int64_t width, const auto& value_at) {
    const Array points(dtype, {4, size, width}, value_at);
    const Array features(DType::float32, {4, size}, between(-9, 9));
    const Values lengths = {std::floor(size / 2.0), 0, 1.0 * size, 1.0 * size};
    check_voxelize(points, features, lengths, kBounds, context);
    check_voxelize(points, features, lengths, std::nullopt, context);
  };
  for (const DType dtype : kFloats) {
    for (const std::int64_t size : {0, 1, 15, 16, 17, 300})
      check(dtype, size, 3 + size % 3, hostile(20));
  }
  const auto vast = [&](std::int64_t i) { return between(-2, 2)(i) * 0x1p55; };
  check(DType::float32, 200, 3, vast);
  check(DType::float64, 200, 3, vast);
  check(DType::float32, on_gpu() ? 500 : 9000, 4, between(-20, 20));
}

TEST_P(Operators, HardVoxelizeKeepsTheFirstVoxelsAndTheirFirstPoints) {
  const auto check = [&](DType dtype, std::int64_t size, std::int64_t width,
                         std::int64_t max_points, std::int64_t max_voxels) {
    const Array points(dtype, {3, size, width}, hostile(30));
    const Values lengths = {std::floor(size / 2.0), 0, 1.0 * size};
    Groups groups = voxels_of(points, lengths, kBounds);
    std::ranges::sort(groups.all, {}, [](const auto& group) { return group.entries[0]; });
    std::array<std::int64_t, 3> seen = {};
    std::erase_if(groups.all, [&](const auto& group) { return ++seen[group.key[0]] > max_voxels; });
    for (auto& group : groups.all)
      group.entries.resize(std::min(std::ssize(group.entries), max_points));

    const Array counts(DType::int64, {3}, lengths);
    const Array voxels(dtype, {groups.count(), max_points, width});
    const Array coords(DType::int32, {groups.count(), 4});
    const Array num_points(DType::int32, {groups.count()});
    ASSERT_EQ(hard_voxelize(*points, kVoxelSize, {*voxels, *coords, *num_points},
                            {kBounds, max_points, max_voxels, *counts}, context),
              groups.count());
    ASSERT_TRUE(coords.holds(groups.keys()));
    ASSERT_TRUE(num_points.holds(groups.sizes()));
    ASSERT_TRUE(
        voxels.holds(groups.table(max_points * width, [&](const auto& group, std::int64_t i) {
          return i / width < std::ssize(group.entries)
                     ? points[group.entries[i / width] * width + i % width]
                     : 0;
        })));
  };
  for (const DType dtype : kFloats) {
    for (const std::int64_t size : {0, 1, 17, 300}) check(dtype, size, 3 + size % 3, 2, 12);
  }
  check(DType::float32, 300, 4, 0, 5);
  check(DType::float32, 300, 4, 3, 0);
  check(DType::float32, on_gpu() ? 900 : 20'000, 4, 35, 999);
}

}  // namespace
}  // namespace pointkit::test
