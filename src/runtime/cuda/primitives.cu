#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "runtime/cuda/launch.cuh"
#include "runtime/cuda/primitives.cuh"

namespace pointkit::cuda {
namespace {

// CUB is called once to learn how much scratch it needs, and again to run.
template <class Call>
void with_scratch(const Gpu& gpu, const Call& call) {
  std::size_t bytes = 0;
  throw_if_failed(call(nullptr, bytes));
  const Buffer<std::byte> scratch(gpu, larger(static_cast<std::int64_t>(bytes), 1));
  throw_if_failed(call(scratch.data(), bytes));
}

template <class T>
void add_up(const Gpu& gpu, T* numbers, std::int64_t count) {
  with_scratch(gpu, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, numbers, numbers, static_cast<int>(count),
                                         gpu.stream());
  });
}

}  // namespace

template <class Key>
void SortablePairs<Key>::sort(int bits) {
  if (count_ == 0 || bits == 0) return;
  const std::int64_t spare = (1 - current_) * pitch_;
  cub::DoubleBuffer<Key> both_keys(keys(), keys_.data() + spare);
  cub::DoubleBuffer<std::uint32_t> both_values(values(), values_.data() + spare);
  with_scratch(gpu_, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_values,
                                           static_cast<int>(count_), 0, bits, gpu_.stream());
  });
  current_ ^= both_keys.selector;
}

template class SortablePairs<std::uint32_t>;
template class SortablePairs<std::uint64_t>;

void accumulate(const Gpu& gpu, std::uint32_t* numbers, std::int64_t count) {
  add_up(gpu, numbers, count);
}

void sum_clamped(const Gpu& gpu, const ConstView& counts, std::int64_t limit, std::int64_t* sums) {
  const Integers given(counts);
  for_each(gpu, counts.size(),
           [=] __device__(std::int64_t i) { sums[i] = larger(smaller(given[i], limit), 0); });
  add_up(gpu, sums, counts.size());
}

}  // namespace pointkit::cuda
