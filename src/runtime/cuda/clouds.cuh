#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/clouds.h"
#include "runtime/cuda/divisor.cuh"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/gpu.cuh"

namespace pointkit::cuda {

/// The first of [0, count) for which `is_before` is false, or `count`.
template <class IsBefore>
__device__ std::int64_t partition_point(std::int64_t count, const IsBefore& is_before) {
  Range range = {0, count};
  while (range.size() > 0) {
    const std::int64_t middle = range.begin + range.size() / 2;
    range = is_before(middle) ? Range{middle + 1, range.end} : Range{range.begin, middle};
  }
  return range.begin;
}

/// Up to 2^shift consecutive rows of one cloud: its `rank`-th such run. It may have none.
struct Chunk {
  std::int64_t cloud;
  std::int64_t rank;
  Range rows;
};

/// Each cloud is allowed one chunk more than its share, so that numbering them needs no scan.
template <class AnyClouds>
constexpr std::int64_t chunks_in(const AnyClouds& clouds, int shift) {
  return clouds.row_count > 0 ? (clouds.row_count >> shift) + clouds.count : 0;
}

/// Clouds, as a kernel sees them. Whatever the counts, rows are ordered, apart and inside the
/// array.
struct CloudRows {
  enum class Form : std::uint8_t { full, padded, stacked };

  Form form;
  Integers table;  ///< padded: each cloud's length; stacked: its end
  std::int64_t count;
  std::int64_t row_count;
  std::int64_t pitch;
  Divisor by_pitch;
  std::int64_t largest;  ///< no cloud has more rows

  __device__ Range operator[](std::int64_t cloud) const {
    if (form == Form::stacked) {
      return {cloud > 0 ? smaller(table[cloud - 1], row_count) : 0,
              smaller(table[cloud], row_count)};
    }
    const std::int64_t length =
        form == Form::full ? pitch : larger(smaller(table[cloud], pitch), 0);
    return {cloud * pitch, cloud * pitch + length};
  }

  /// The cloud that holds a row, or whose padding does.
  [[nodiscard]] __device__ std::int64_t cloud_at(std::int64_t row) const {
    if (form != Form::stacked) return row / by_pitch;
    return partition_point(count - 1, [&](std::int64_t cloud) { return table[cloud] <= row; });
  }

  [[nodiscard]] constexpr std::int64_t chunk_count(int shift) const {
    return chunks_in(*this, shift);
  }
  [[nodiscard]] __device__ std::int64_t first_chunk(std::int64_t cloud, int shift) const {
    return ((*this)[cloud].begin >> shift) + cloud;
  }
  [[nodiscard]] __device__ Chunk chunk(std::int64_t number, int shift) const {
    const std::int64_t cloud = partition_point(
        count - 1, [&](std::int64_t other) { return first_chunk(other + 1, shift) <= number; });
    const std::int64_t rank = number - first_chunk(cloud, shift);
    const Range rows = (*this)[cloud];
    return {cloud,
            rank,
            {smaller(rows.begin + (rank << shift), rows.end),
             smaller(rows.begin + ((rank + 1) << shift), rows.end)}};
  }
};

/// From the host, without waiting, and in a way that a CUDA graph can capture.
void upload(const Gpu& gpu, std::span<const std::int64_t> numbers, std::int64_t* destination);

/// The scratch of DeviceClouds.
inline std::int64_t table_bytes(const Clouds& clouds) {
  return clouds.counts != nullptr ? clouds.count * size_of(DType::int64) : 0;
}

/// Puts on the GPU what CloudRows needs there.
class DeviceClouds {
 public:
  DeviceClouds(const Gpu& gpu, const Clouds& clouds);

  [[nodiscard]] const CloudRows& rows() const { return rows_; }

 private:
  friend struct DeviceCloudPair;
  struct Unsummed {};

  /// Leaves the table of stacked counts on the GPU to sum_counts.
  DeviceClouds(const Gpu& gpu, const Clouds& clouds, Unsummed);
  static void sum_counts(const Gpu& gpu, const std::array<const DeviceClouds*, 2>& both);

  Buffer<std::int64_t> table_;
  CloudRows rows_;
  const ConstView* unsummed_ = nullptr;
};

/// The same for the two arrays of a call, whose counts are added up in one launch.
struct DeviceCloudPair {
  DeviceCloudPair(const Gpu& gpu, const Clouds& of_x, const Clouds& of_y);

  DeviceClouds x;
  DeviceClouds y;
};

/// Indices from the clouds of one array into those of another, `slots` of them for each row.
struct Lookup {
  Integers indices;
  CloudRows from;
  CloudRows to;
  Divisor slots = Divisor(1);

  /// The row of the whole other array, or -1 for padding and for an index out of range.
  __device__ std::int64_t operator[](std::int64_t entry) const {
    const std::int64_t row = entry / slots;
    const std::int64_t cloud = from.cloud_at(row);
    const Range targets = to[cloud];
    const std::int64_t index = indices[entry];
    return row < from[cloud].end && in_range(index, targets.size()) ? targets.begin + index : -1;
  }

  /// The same, where an entry without a row takes that of the first entry beside it.
  [[nodiscard]] __device__ std::int64_t or_first(std::int64_t entry) const {
    const std::int64_t row = (*this)[entry];
    return row < 0 ? (*this)[entry / slots * slots.value()] : row;
  }
};

}  // namespace pointkit::cuda
