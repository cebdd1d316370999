#include <algorithm>
#include <array>
#include <vector>

#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/launch.cuh"
#include "runtime/cuda/primitives.cuh"

namespace pointkit::cuda {
namespace {

using Form = CloudRows::Form;

// One stacked cloud is as good as a padded one, which needs no scan.
Form form_of(const Clouds& clouds) {
  if (clouds.counts == nullptr) return Form::full;
  return clouds.padded || clouds.count == 1 ? Form::padded : Form::stacked;
}

bool needs_table(const Clouds& clouds) {
  return clouds.counts != nullptr &&
         (clouds.counts->device() == kHost || form_of(clouds) == Form::stacked);
}

// Numbers travel as a kernel's arguments, at most 4 KiB of them. A copy from the host's memory
// would block, and a CUDA graph would replay it after that memory is gone.
constexpr int kParcelSize = 480;

struct Parcel {
  std::array<std::int64_t, kParcelSize> numbers;
  std::int64_t* destination;

  __device__ void operator()(std::int64_t i) const { destination[i] = numbers[i]; }
};

}  // namespace

void upload(const Gpu& gpu, std::span<const std::int64_t> numbers, std::int64_t* destination) {
  for (std::int64_t first = 0; first < std::ssize(numbers); first += kParcelSize) {
    Parcel parcel = {{}, destination + first};
    const std::int64_t count = smaller(std::ssize(numbers) - first, kParcelSize);
    std::copy_n(numbers.begin() + first, count, parcel.numbers.begin());
    for_each(gpu, count, parcel);
  }
}

DeviceClouds::DeviceClouds(const Gpu& gpu, const Clouds& clouds)
    : table_(gpu, needs_table(clouds) ? clouds.count : 0),
      rows_{form_of(clouds),
            {table_.data(), DType::int64},
            clouds.count,
            clouds.row_count,
            clouds.padded.value_or(clouds.row_count),
            Divisor(clouds.padded.value_or(clouds.row_count))} {
  if (clouds.row_count == 0) {
    rows_.form = Form::full;
  } else if (!needs_table(clouds)) {
    if (clouds.counts != nullptr) rows_.table = Integers(*clouds.counts);
  } else if (clouds.counts->device() == kHost) {
    std::vector<std::int64_t> table;
    table.reserve(clouds.count);
    for (const Range& rows : clouds.rows) table.push_back(clouds.padded ? rows.size() : rows.end);
    upload(gpu, table, table_.data());
  } else {
    sum_clamped(gpu, *clouds.counts, clouds.row_count, table_.data());
  }
}

}  // namespace pointkit::cuda
