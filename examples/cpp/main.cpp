#include <pointkit/pointkit.h>

#include <cstdint>
#include <iostream>
#include <vector>

int main() try {
  using pointkit::view;

  const std::vector<float> x = {0, 0, 0, 1, 0, 0, 0, 2, 0};
  const std::vector<float> y = {0, 0, 0, 4, 4, 0};
  std::vector<float> dist1(3);
  std::vector<float> dist2(2);
  std::vector<std::int64_t> idx1(3);
  std::vector<std::int64_t> idx2(2);
  pointkit::chamfer_distance(view(x, {3, 3}), view(y, {2, 3}), view(dist1), view(dist2), view(idx1),
                             view(idx2));
  std::cout << "y[1] is nearest to x[" << idx2[1] << "], at " << dist2[1] << '\n';  // x[2], at 20

  const pointkit::Index index(view(x, {3, 3}));
  pointkit::ball_query(view(y, {2, 3}), index, view(dist2, {2, 1}), view(idx2, {2, 1}),
                       {.radius = 1.5}, pointkit::BallOrder::nearest, {}, {.threads = 1});
  std::cout << "balls: " << idx2[0] << ' ' << idx2[1] << '\n';  // balls: 0 -1

  std::vector<float> values;
  std::vector<std::int32_t> inverse(x.size());
  std::vector<std::int32_t> counts;
  std::vector<std::int32_t> first;
  pointkit::unique(view(x), [&](std::int64_t rows) {
    values.resize(rows);
    counts.resize(rows);
    first.resize(rows);
    return pointkit::UniqueOutputs{view(values), view(inverse), view(counts), view(first)};
  });
  std::cout << "zeros: " << counts[0] << '\n';  // zeros: 7
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
