#include <array>
#include <bit>

#include "engines/index/simd/candidates.h"
#include "engines/index/simd/set_bits.h"
#include "engines/index/simd/traversal.h"
#include "ops/search/simd/farthest_point_sample.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

template <int Count>
POINTKIT_INLINE Candidate<double> farthest_of(const double* distances, const double* priorities) {
  constexpr int kBytes = kBytesFor<double, Count>;
  using Lanes = Vector<double, kBytes>;
  Lanes greatest = load<kBytes>(distances);
  for (int i = kLanes<double, kBytes>; i < Count; i += kLanes<double, kBytes>)
    greatest = xsimd::max(greatest, load<kBytes>(distances + i));
  const double distance = greatest_lane(greatest);
  Lanes top = 0.0;
  for (int i = 0; i < Count; i += kLanes<double, kBytes>) {
    top = xsimd::max(
        top, keep(load<kBytes>(distances + i) == Lanes(distance), load<kBytes>(priorities + i)));
  }
  return {distance, greatest_lane(top)};
}

/// A distance above its priority makes the bits of a double, so one maximum finds both.
template <int Count>
POINTKIT_INLINE Candidate<float> farthest_of(const float* distances, const float* priorities) {
  constexpr int kBytes = kBytesFor<float, Count>;
  const auto greater_keys = [&](int i) {
    auto low = xsimd::bitwise_cast<std::uint8_t>(load<kBytes>(priorities + i));
    auto high = xsimd::bitwise_cast<std::uint8_t>(
        xsimd::bitwise_cast<std::int32_t>(load<kBytes>(distances + i)) + kOfLeastNormalDouble);
    interleave_pieces<sizeof(float)>(low, high);
    return xsimd::max(xsimd::bitwise_cast<double>(low), xsimd::bitwise_cast<double>(high));
  };
  auto keys = greater_keys(0);
  for (int i = kLanes<float, kBytes>; i < Count; i += kLanes<float, kBytes>)
    keys = xsimd::max(keys, greater_keys(i));
  const auto key = std::bit_cast<std::uint64_t>(greatest_lane(keys));
  return {std::bit_cast<float>(static_cast<std::uint32_t>(key >> 32) - kOfLeastNormalDouble),
          std::bit_cast<float>(static_cast<std::uint32_t>(key))};
}

// Keeps each point's distance to the samples, and each box's farthest point. A sample then visits
// only the boxes that it can bring nearer.
template <class T, int Dims>
class Sampler {
 public:
  /// The distance of a point that has been picked, and of a box that has no other.
  static constexpr T kUsedUp = -1;
  static constexpr std::int64_t kItem = sizeof(T);

  Sampler(const SpatialIndex& index, const T* points, T* memory)
      : index_(index),
        points_(points),
        distances_(memory),
        farthest_(memory + index.block_count() * kBlockSize),
        visited_(reinterpret_cast<std::uint32_t*>(farthest(index.first_node[index.levels]))) {
    for (std::int64_t i = 0; i < index.block_count() * kBlockSize; ++i)
      distances_[i] = i < index.size ? kInfinity<T> : kUsedUp;
    for (std::int64_t node = 0; node < index.first_node[index.levels]; ++node) {
      for (int child = 0; child < kFanOut; ++child) {
        const T priority = boxes(node)[2 * dims() * kFanOut + child];
        farthest(node)[child] = priority > 0 ? kInfinity<T> : kUsedUp;
        farthest(node)[kFanOut + child] = priority;
      }
    }
  }

  /// Returns the next sample.
  Candidate<T> add(const T* sample, T priority) {
    sample_ = sample;
    priority_ = priority;
    // Level by level, so that no box waits for another, and only the loops' ends are mispredicted.
    std::array<std::uint32_t*, kMaxLevels + 1> level_start;
    std::uint32_t* end = visited_;
    level_start[index_.levels] = end;
    *end++ = 0;
    for (int level = index_.levels - 1; level >= 0; --level) {
      level_start[level] = end;
      for (const std::uint32_t* node = level_start[level + 1]; node < level_start[level]; ++node) {
        end = append(end, *node * kFanOut, reached_children(index_.first_node[level] + *node));
      }
    }
    for (const std::uint32_t* block = level_start[0]; block < end; ++block) {
      record(0, *block, update_block(*block));
    }
    for (int level = 1; level < index_.levels; ++level) {
      for (const std::uint32_t* node = level_start[level]; node < level_start[level - 1]; ++node) {
        const Candidate<T> found = farthest_in(index_.first_node[level - 1] + *node);
        record(level, *node, found);
        // The farthest point of a large box is soon a sample.
        if (level > 1) prefetch(points_, Priority<T>::index(found.priority) * dims() * kItem);
      }
    }
    return farthest_in(index_.first_node[index_.levels - 1]);
  }

 private:
  [[nodiscard]] std::int64_t dims() const { return Dims > 0 ? Dims : index_.dims; }
  [[nodiscard]] const T* boxes(std::int64_t node) const {
    return static_cast<const T*>(index_.nodes) + node * node_size(dims());
  }
  [[nodiscard]] T* farthest(std::int64_t node) const { return farthest_ + node * 2 * kFanOut; }

  POINTKIT_INLINE Candidate<T> update_block(std::int64_t block) {
    const T* points =
        static_cast<const T*>(index_.blocks) + block * record_size(dims()) * kBlockSize;
    const T* priorities = points + dims() * kBlockSize;
    T* distances = distances_ + block * kBlockSize;
    for (int i = 0; i < kBlockSize; i += kLanes<T>) {
      const auto distance = length<Norm::l2>(dims(), [&](std::int64_t axis) {
        return load(points + axis * kBlockSize + i) - sample_[axis];
      });
      xsimd::select(load(priorities + i) == Vector<T>(priority_), Vector<T>(kUsedUp),
                    xsimd::min(distance, load(distances + i)))
          .store_aligned(distances + i);
    }
    return farthest_of<kBlockSize>(distances, priorities);
  }

  [[nodiscard]] POINTKIT_INLINE std::uint64_t reached_children(std::int64_t node) const {
    constexpr int kBytes = kBytesFor<T, kFanOut>;
    using Lanes = Vector<T, kBytes>;
    const T* box = boxes(node);
    const T* known = farthest(node);
    std::uint64_t children = 0;
    for (int i = 0; i < kFanOut; i += kLanes<T, kBytes>) {
      const auto gap = length<Norm::l2>(dims(), [&](std::int64_t axis) {
        const auto above = load<kBytes>(box + axis * kFanOut + i) - sample_[axis];
        const auto below = sample_[axis] - load<kBytes>(box + (dims() + axis) * kFanOut + i);
        return xsimd::max(xsimd::max(above, below), Lanes(T{0}));
      });
      // The sample itself must be marked, also where all distances are already 0.
      children |= ((gap < load<kBytes>(known + i)) |
                   (load<kBytes>(known + kFanOut + i) == Lanes(priority_)))
                      .mask()
                  << i;
    }
    return children;
  }

  [[nodiscard]] POINTKIT_INLINE Candidate<T> farthest_in(std::int64_t node) const {
    return farthest_of<kFanOut>(farthest(node), farthest(node) + kFanOut);
  }

  POINTKIT_INLINE void record(int level, std::uint32_t box, Candidate<T> found) {
    T* known = farthest(index_.first_node[level] + box / kFanOut) + box % kFanOut;
    known[0] = found.distance;
    known[kFanOut] = found.priority;
  }

  const SpatialIndex& index_;
  const T* points_;
  T* distances_;
  T* farthest_;
  std::uint32_t* visited_;  ///< the root, then the boxes that a sample reaches, by falling level
  const T* sample_ = nullptr;
  T priority_ = 0;
};

}  // namespace

template <>
void sample_farthest<kIsa>(const SpatialIndex& index, Source points, std::int64_t start,
                           std::int64_t count, bool distinct, void* memory, Target samples,
                           Interruption& interruption) {
  constexpr int kSamplesBetweenChecks = 16;  // one can take as little as 100 ns
  visit_real(index.dtype, [&]<class T> {
    visit_dims(index.dims, [&]<int Dims> {
      Sampler<T, Dims> sampler(index, points.as<T>(), static_cast<T*>(memory));
      for (std::int64_t i = 0, next = start; i < count; ++i) {
        if (i % kSamplesBetweenChecks == 0 && interruption.is_requested()) return;
        visit_index(samples.dtype,
                    [&]<class Index> { samples.as<Index>()[i] = static_cast<Index>(next); });
        const Candidate<T> farthest =
            sampler.add(points.as<T>() + next * index.dims, Priority<T>::of(next));
        if (distinct && farthest.distance == 0) return;
        next = Priority<T>::index(farthest.priority);
      }
    });
  });
}

}  // namespace pointkit::cpu::simd
