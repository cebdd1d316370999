// Search beside its C++ peers, and the memory-bound operators beside a plain copy.
// Usage: pointkit_bench X Y, two files of float32 x, y, z.

#include <omp.h>
#include <pointkit/pointkit.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "native.h"

namespace {

using pointkit::DType;
using pointkit::Shape;
using pointkit::view;

/// An array on huge pages, as NumPy's large ones are.
class Array {
 public:
  Array(DType dtype, const Shape& shape)
      : memory_(allocate(dtype, shape), std::free), view_(memory_.get(), dtype, shape) {}

  [[nodiscard]] const pointkit::View& get() const { return view_; }
  [[nodiscard]] std::int64_t bytes() const { return view_.size() * size_of(view_.dtype()); }

  template <class T, class Generate>
  void fill(const Generate& generate) const {
    std::generate_n(view_.mutable_data<T>(), view_.size(), generate);
  }

 private:
  static void* allocate(DType dtype, const Shape& shape) {
    constexpr std::size_t kHugePage = 2 << 20;
    std::size_t bytes = size_of(dtype);
    for (const std::int64_t extent : shape) bytes *= extent;
    bytes += kHugePage - bytes % kHugePage;
    void* memory = std::aligned_alloc(kHugePage, bytes);
    if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return std::memset(memory, 0, bytes);
  }

  std::unique_ptr<void, decltype(&std::free)> memory_;
  pointkit::View view_;
};

/// `bytes` counts what the job reads and writes; so does the rate of the copy.
void report_bandwidth(const char* work, std::int64_t bytes, int target,
                      const std::function<void()>& job) {
  constexpr std::int64_t kCopyBytes = 256 << 20;
  const Array from(DType::uint8, {kCopyBytes});
  const Array to(DType::uint8, {kCopyBytes});
  const auto [ours, copy] = race(job, [&] {
#pragma omp parallel num_threads(pointkit::get_num_threads())
    {
      const std::int64_t share = kCopyBytes / omp_get_num_threads();
      const std::int64_t start = share * omp_get_thread_num();
      std::memcpy(to.get().mutable_data<char>() + start, from.get().data<char>() + start, share);
    }
  });
  const double copy_rate = 2.0 * kCopyBytes / copy;
  const double share = 100 * static_cast<double>(bytes) / ours / copy_rate;
  std::printf("| %s | %.2f | %.0f%% of a copy at %.0f GB/s | %d%% | %s |\n", work, ours, share,
              copy_rate / 1e6, target, verdict(share >= target));
}

void report_grouping(std::mt19937& random) {
  const Array features(DType::float32, {4096, 128});
  const Array indices(DType::int32, {55296, 16});
  const Array y(DType::float32, {55296, 128, 16});
  indices.fill<std::int32_t>([&] { return random() % 2048; });
  const std::vector<int> rows = {2048, 2048};
  const std::vector<int> centres = {27648, 27648};
  report_bandwidth("grouping", features.bytes() + indices.bytes() + y.bytes(), 70, [&] {
    stack_group_points(features.get(), view(rows), indices.get(), view(centres), y.get());
  });
}

void report_flags(const char* work, DType dtype) {
  const Array x(dtype, {16'000'000});
  const Array flags(DType::int32, {16'000'000});
  report_bandwidth(work, x.bytes() + flags.bytes(), 70,
                   [&] { adjacent_difference(x.get(), flags.get()); });
}

void report_pooling(const char* work, DType dtype, const Shape& shape, const Shape& size,
                    int target, std::mt19937& random) {
  const Array x(dtype, shape);
  if (dtype == DType::float16) {
    x.fill<std::uint16_t>([&] { return random() % 0x7C00; });
  } else {
    x.fill<float>([&] { return std::generate_canonical<float, 24>(random); });
  }
  const Shape pooled = {shape[0], shape[1], size[0], size[1], size[2]};
  const Array values(dtype, pooled);
  const Array indices(DType::int64, pooled);
  report_bandwidth(work, x.bytes() + values.bytes() + indices.bytes(), target,
                   [&] { adaptive_max_pool3d(x.get(), values.get(), indices.get()); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: pointkit_bench X Y");
  report_search(argv[1], argv[2]);
  std::mt19937 random(0);
  report_grouping(random);
  report_flags("flags, int64", DType::int64);
  report_flags("flags, float16", DType::float16);
  const Shape video = {4, 64, 32, 56, 56};
  report_pooling("pooling to (16, 28, 28)", DType::float32, video, {16, 28, 28}, 40, random);
  report_pooling("pooling to (1, 1, 1)", DType::float32, video, {1, 1, 1}, 70, random);
  report_pooling("pooling to (7, 7, 7), float16", DType::float16, video, {7, 7, 7}, 40, random);
  report_pooling("pooling to (3, 5, 5)", DType::float32, {8, 512, 8, 14, 14}, {3, 5, 5}, 40,
                 random);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
