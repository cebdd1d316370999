#include <pointkit/pointkit.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>

#include "native.h"

#if __has_include(<nanoflann.hpp>)
#include <nanoflann.hpp>
#endif

namespace {

using Cloud = std::vector<std::array<float, 3>>;
using Batch = std::vector<Cloud>;
using Nearest = void (*)(const Cloud& queries, const Cloud& points, float* distances);

#if __has_include(<nanoflann.hpp>)
struct Adapted {
  [[nodiscard]] std::size_t kdtree_get_point_count() const { return points.size(); }
  [[nodiscard]] float kdtree_get_pt(std::size_t i, std::size_t axis) const {
    return points[i][axis];
  }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }

  const Cloud& points;
};

constexpr Nearest kNanoflann = [](const Cloud& queries, const Cloud& points, float* distances) {
  const Adapted adapted = {points};
  using Metric = nanoflann::L2_Simple_Adaptor<float, Adapted>;
  const nanoflann::KDTreeSingleIndexAdaptor<Metric, Adapted, 3> tree(3, adapted, {16});
  std::uint32_t index = 0;
  for (const auto& query : queries) tree.knnSearch(query.data(), 1, &index, distances++);
};
#else
constexpr Nearest kNanoflann = nullptr;
#endif

Cloud read_cloud(const char* file) {
  Cloud cloud(std::filesystem::file_size(file) / sizeof(Cloud::value_type));
  std::ifstream(file, std::ios::binary)
      .read(reinterpret_cast<char*>(cloud.data()),
            static_cast<std::streamsize>(std::span(cloud).size_bytes()));
  return cloud;
}

struct Side {
  explicit Side(const Batch& clouds) : shape{std::ssize(clouds), std::ssize(clouds[0])} {
    for (const Cloud& cloud : clouds) {
      for (const auto& point : cloud) xyz.insert(xyz.end(), point.begin(), point.end());
    }
    ours.resize(xyz.size() / 3);
    theirs.resize(ours.size());
    indices.resize(ours.size());
  }
  [[nodiscard]] auto points() const { return pointkit::view(xyz, {shape[0], shape[1], 3}); }

  pointkit::Shape shape;
  std::vector<float> xyz;
  std::vector<float> ours;
  std::vector<float> theirs;
  std::vector<std::int32_t> indices;
};

void report(const char* work, const Batch& x, const Batch& y, const char* name, Nearest nearest,
            int target) {
  using pointkit::view;
  if (nearest == nullptr) {
    std::printf("| Chamfer on %s, one thread | | no %s | %dx | not run |\n", work, name, target);
    return;
  }
  Side a(x);
  Side b(y);
  const auto [ours, peer] = race(
      [&] {
        chamfer_distance(a.points(), b.points(), view(a.ours, a.shape), view(b.ours, b.shape),
                         view(a.indices, a.shape), view(b.indices, b.shape), pointkit::Norm::l2, {},
                         {.threads = 1});
      },
      [&] {
        for (std::size_t i = 0; i < x.size(); ++i) {
          nearest(x[i], y[i], &a.theirs[i * x[i].size()]);
          nearest(y[i], x[i], &b.theirs[i * y[i].size()]);
        }
      });
  const auto close = [](float u, float v) { return std::abs(u - v) <= 1e-5F * v; };
  if (!std::ranges::equal(a.ours, a.theirs, close) ||
      !std::ranges::equal(b.ours, b.theirs, close)) {
    throw std::runtime_error(std::string("pointkit disagrees with ") + name);
  }
  std::printf("| Chamfer on %s, one thread | %.2f | %.1fx %s | %dx | %s |\n", work, ours,
              peer / ours, name, target, verdict(peer / ours >= target));
}

}  // namespace

void report_search(const char* x_file, const char* y_file) {
  const Batch x = {read_cloud(x_file)};
  const Batch y = {read_cloud(y_file)};
  report("KITTI", x, y, "nanoflann", kNanoflann, 4);
}
