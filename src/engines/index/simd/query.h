#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "engines/index/simd/traversal.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// One query's view of an index. Its distances are rounded as those of Traversal are.
template <class T, int Dims, Norm Metric>
class Query {
 public:
  static constexpr int kBytes = kBytesFor<T, kFanOut>;
  static constexpr int kStep = kLanes<T, kBytes>;
  using Lanes = Vector<T, kBytes>;
  using PerChild = std::array<T, kFanOut>;

  /// @param at its first coordinate in a block
  Query(const SpatialIndex& index, const T* at) : index_(index), at_(at) {}

  [[nodiscard]] POINTKIT_INLINE std::int64_t dims() const { return Dims > 0 ? Dims : index_.dims; }
  [[nodiscard]] POINTKIT_INLINE const T* node(int level, std::int64_t number) const {
    return index_.node<T, Dims>(level, number);
  }
  [[nodiscard]] POINTKIT_INLINE const T* block(std::int64_t number) const {
    return index_.block<T, Dims>(number);
  }

  [[nodiscard]] POINTKIT_INLINE Lanes to_points(const T* points) const {
    return length<Metric>(dims(), [&](std::int64_t axis) {
      return along(axis) - load<kBytes>(points + axis * kBlockSize);
    });
  }
  [[nodiscard]] POINTKIT_INLINE Lanes to_boxes(const T* boxes) const {
    return length<Metric>(dims(), [&](std::int64_t axis) {
      return along(axis) - xsimd::min(xsimd::max(along(axis), low(boxes, axis)), high(boxes, axis));
    });
  }
  [[nodiscard]] POINTKIT_INLINE Lanes to_far_corners(const T* boxes) const {
    return length<Metric>(dims(), [&](std::int64_t axis) {
      return xsimd::max(along(axis) - low(boxes, axis), high(boxes, axis) - along(axis));
    });
  }
  [[nodiscard]] POINTKIT_INLINE Lanes priorities(const T* boxes) const {
    return high(boxes, dims());
  }

  /// The first place of the least. A box without points is last in its node, and infinitely far.
  POINTKIT_INLINE static int least(const PerChild& values) {
    Lanes lanes = load<kBytes>(values.data());
    for (int i = kStep; i < kFanOut; i += kStep)
      lanes = xsimd::min(lanes, load<kBytes>(&values[i]));
    const Lanes lowest(-greatest_lane(-lanes));
    std::uint64_t places = 0;
    for (int i = 0; i < kFanOut; i += kStep)
      places |= (load<kBytes>(&values[i]) == lowest).mask() << i;
    return std::countr_zero(places);
  }

  /// The number of the nearest box of a node, among those of its level.
  [[nodiscard]] POINTKIT_INLINE std::int64_t nearest_box(int level, std::int64_t number) const {
    PerChild gaps;
    for (int i = 0; i < kFanOut; i += kStep)
      to_boxes(node(level, number) + i).store_unaligned(&gaps[i]);
    return number * kFanOut + least(gaps);
  }

 private:
  [[nodiscard]] POINTKIT_INLINE Lanes along(std::int64_t axis) const {
    return at_[axis * kBlockSize];
  }
  [[nodiscard]] POINTKIT_INLINE Lanes low(const T* boxes, std::int64_t axis) const {
    return load<kBytes>(boxes + axis * kFanOut);
  }
  [[nodiscard]] POINTKIT_INLINE Lanes high(const T* boxes, std::int64_t axis) const {
    return low(boxes, dims() + axis);
  }

  const SpatialIndex& index_;
  const T* at_;
};

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
