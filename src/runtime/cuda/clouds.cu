#include <algorithm>
#include <array>
#include <vector>

#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/launch.cuh"
#include "runtime/cuda/primitives.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

using Form = CloudRows::Form;

// A warp adds up this many counts in about the time of CUB's three launches.
constexpr std::int64_t kMostCountsOfAWarp = 2048;

bool are_equal_and_full(const Clouds& clouds) {
  const auto has_its_share = [&](const Range& rows) {
    return rows.size() * clouds.count == clouds.row_count;
  };
  return !clouds.rows.empty() && std::ranges::all_of(clouds.rows, has_its_share);
}

// One stacked cloud is as good as a padded one, which needs no scan.
Form form_of(const Clouds& clouds) {
  if (clouds.counts == nullptr || clouds.row_count == 0 || are_equal_and_full(clouds))
    return Form::full;
  return clouds.padded || clouds.count == 1 ? Form::padded : Form::stacked;
}

std::int64_t pitch_of(const Clouds& clouds) {
  return clouds.padded.value_or(clouds.row_count / larger(clouds.count, 1));
}

bool needs_table(const Clouds& clouds) {
  const Form form = form_of(clouds);
  return form == Form::stacked || (form == Form::padded && clouds.counts->device() == kHost);
}

// Numbers travel as a kernel's arguments, at most 4 KiB of them. A copy from the host's memory
// would block, and a CUDA graph would replay it after that memory is gone.
constexpr int kParcelSize = 480;

struct Parcel {
  std::array<std::int64_t, kParcelSize> numbers;
  std::int64_t* destination;

  __device__ void operator()(std::int64_t i) const { destination[i] = numbers[i]; }
};

struct SumCounts {
  Integers counts;
  std::int64_t size;
  std::int64_t limit;
  std::int64_t* sums;

  __device__ void operator()(std::int64_t /*only*/) const {
    std::int64_t before = 0;
    for (std::int64_t first = 0; first < size; first += kWarpSize) {
      const std::int64_t i = first + lane();
      const std::int64_t sum =
          before + warp_running_sum(i < size ? larger(smaller(counts[i], limit), 0) : 0);
      if (i < size) sums[i] = sum;
      before = from_lane(sum, kWarpSize - 1);
    }
  }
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
    : DeviceClouds(gpu, clouds, Unsummed{}) {
  sum_counts(gpu, {this, nullptr});
}

DeviceCloudPair::DeviceCloudPair(const Gpu& gpu, const Clouds& of_x, const Clouds& of_y)
    : x(gpu, of_x, DeviceClouds::Unsummed{}), y(gpu, of_y, DeviceClouds::Unsummed{}) {
  DeviceClouds::sum_counts(gpu, {&x, &y});
}

void DeviceClouds::sum_counts(const Gpu& gpu, const std::array<const DeviceClouds*, 2>& both) {
  const auto sums = together(both, [&](const DeviceClouds* clouds) {
    const std::pair nothing(SumCounts{{nullptr, DType::int64}, 0, 0, nullptr}, std::int64_t{0});
    if (clouds == nullptr || clouds->unsummed_ == nullptr) return nothing;
    const ConstView& counts = *clouds->unsummed_;
    const std::int64_t limit = clouds->rows_.row_count;
    if (switches.short_ways && counts.size() <= kMostCountsOfAWarp)
      return std::pair(SumCounts{Integers(counts), counts.size(), limit, clouds->table_.data()},
                       std::int64_t{1});
    sum_clamped(gpu, counts, limit, clouds->table_.data());
    return nothing;
  });
  for_each_warp(gpu, sums.count(), 0, sums);
}

DeviceClouds::DeviceClouds(const Gpu& gpu, const Clouds& clouds, Unsummed)
    : table_(gpu, needs_table(clouds) ? clouds.count : 0),
      rows_{form_of(clouds),  {table_.data(), DType::int64}, clouds.count,    clouds.row_count,
            pitch_of(clouds), Divisor(pitch_of(clouds)),     clouds.largest()} {
  if (!needs_table(clouds)) {
    if (rows_.form == Form::padded) rows_.table = Integers(*clouds.counts);
  } else if (clouds.counts->device() == kHost) {
    std::vector<std::int64_t> table;
    table.reserve(clouds.count);
    for (const Range& rows : clouds.rows) table.push_back(clouds.padded ? rows.size() : rows.end);
    upload(gpu, table, table_.data());
  } else {
    unsummed_ = clouds.counts;
  }
}

}  // namespace pointkit::cuda
