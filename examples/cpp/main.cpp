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
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
