#include <bit>

#include "cpu/simd/farthest_point_sample.h"
#include "cpu/simd/intrinsics.h"
#include "cpu/simd/traversal.h"

namespace pointkit::cpu::simd {
namespace {

// Keeps each point's distance to the samples, and each box's farthest point. A sample then visits
// only the boxes that it can bring nearer.
template <class T, int Dims>
class Sampler {
 public:
  struct Farthest {
    T distance;  ///< kUsedUp if every point has been picked
    T priority;
  };
  static constexpr T kUsedUp = -1;

  Sampler(const SpatialIndex& index, T* memory)
      : index_(index), distances_(memory), farthest_(memory + index.block_count() * kBlockSize) {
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
  Farthest add(const T* sample, T priority) {
    sample_ = sample;
    priority_ = priority;
    return update_node(index_.levels - 1, 0);
  }

 private:
  [[nodiscard]] std::int64_t dims() const { return Dims > 0 ? Dims : index_.dims; }
  [[nodiscard]] const T* boxes(std::int64_t node) const {
    return static_cast<const T*>(index_.nodes) + node * node_size(dims());
  }
  [[nodiscard]] T* farthest(std::int64_t node) const { return farthest_ + node * 2 * kFanOut; }

  template <int Count>
  POINTKIT_INLINE static Farthest farthest_of(const T* distances, const T* priorities) {
    constexpr int kBytes = kBytesFor<T, Count>;
    auto greatest = load<kBytes>(distances);
    for (int i = kLanes<T, kBytes>; i < Count; i += kLanes<T, kBytes>)
      greatest = xsimd::max(greatest, load<kBytes>(distances + i));
    const T distance = greatest_lane(greatest);
    Vector<T, kBytes> top = T{0};
    for (int i = 0; i < Count; i += kLanes<T, kBytes>) {
      top = xsimd::max(top, keep(load<kBytes>(distances + i) == Vector<T, kBytes>(distance),
                                 load<kBytes>(priorities + i)));
    }
    return {distance, greatest_lane(top)};
  }

  POINTKIT_INLINE Farthest update_block(std::int64_t block) {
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

  Farthest update_node(int level, std::int64_t number) {
    constexpr int kBytes = kBytesFor<T, kFanOut>;
    using Lanes = Vector<T, kBytes>;
    const T* box = boxes(index_.first_node[level] + number);
    T* known = farthest(index_.first_node[level] + number);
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
    for (; children != 0; children &= children - 1) {
      const int child = std::countr_zero(children);
      const Farthest found = level == 0 ? update_block(number * kFanOut + child)
                                        : update_node(level - 1, number * kFanOut + child);
      known[child] = found.distance;
      known[kFanOut + child] = found.priority;
    }
    return farthest_of<kFanOut>(known, known + kFanOut);
  }

  const SpatialIndex& index_;
  T* distances_;
  T* farthest_;
  const T* sample_ = nullptr;
  T priority_ = 0;
};

}  // namespace

template <>
void sample_farthest<kIsa>(const SpatialIndex& index, Source points, std::int64_t start,
                           std::int64_t count, void* memory, Target samples) {
  visit_real(index.dtype, [&]<class T> {
    visit_dims(index.dims, [&]<int Dims> {
      Sampler<T, Dims> sampler(index, static_cast<T*>(memory));
      for (std::int64_t i = 0, next = start; i < count; ++i) {
        visit_index(samples.dtype,
                    [&]<class Index> { samples.as<Index>()[i] = static_cast<Index>(next); });
        next = Priority<T>::index(
            sampler.add(points.as<T>() + next * index.dims, Priority<T>::of(next)).priority);
      }
    });
  });
}

}  // namespace pointkit::cpu::simd
