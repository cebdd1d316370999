#include <array>
#include <bit>

#include "common/heap.h"
#include "cpu/prefetch.h"
#include "cpu/simd/intrinsics.h"
#include "cpu/simd/nearest.h"
#include "cpu/simd/traversal.h"

namespace pointkit::cpu::simd {
namespace {

// Up to this length, all lanes insert into their sorted lists together. Beyond it each has a heap.
constexpr std::int64_t kLongestSorted = 128;

template <class Number>
struct Candidate {
  Number distance;
  Number priority;
};

template <bool ByIndex>
struct Precedes {
  template <class Number>
  POINTKIT_INLINE auto operator()(const Candidate<Number>& a, const Candidate<Number>& b) const {
    if constexpr (ByIndex) {
      return a.priority > b.priority;
    } else {
      return (a.distance < b.distance) | ((a.distance == b.distance) & (a.priority > b.priority));
    }
  }
};

// A slot is a row of distances and a row of priorities. With heaps, one slot mirrors their tops.
template <class T, bool ByIndex>
class FirstK {
 public:
  FirstK(const Selection& selection, std::int64_t length, T* memory)
      : low_(static_cast<T>(selection.low)),
        high_(static_cast<T>(selection.high)),
        core_(static_cast<T>(selection.core)),
        length_(length),
        slots_(memory),
        last_(is_sorted() ? memory + (length - 1) * kSlotSize : memory) {
    for (T* slot = slots_; slot <= last_; slot += kSlotSize) {
      for (int lane = 0; lane < kBlockSize; lane += kLanes<T>) write(slot, lane, nothing());
    }
    for (std::int64_t i = 0; !is_sorted() && i < length * kBlockSize; ++i)
      heap(0).items[i] = {kInfinity<T>, 0};
  }

  [[nodiscard]] POINTKIT_INLINE T reach() const {
    if constexpr (ByIndex) return high_;
    auto greatest = load(last_);
    for (int lane = kLanes<T>; lane < kBlockSize; lane += kLanes<T>)
      greatest = xsimd::max(greatest, load(last_ + lane));
    return greatest_lane(xsimd::min(greatest, Vector<T>(high_)));
  }

  [[nodiscard]] POINTKIT_INLINE auto wants(int lane, Vector<T> distances, T priority) const {
    return (distances <= Vector<T>(high_)) &
           kPrecedes(Lanes{distances, priority}, read(last_, lane));
  }

  template <class DistanceTo>
  POINTKIT_INLINE void take(int lane, const DistanceTo& distance_to, const T* priorities) {
    std::array<Vector<T>, kBlockSize> distances;
    unsigned wanted = 0;
#pragma GCC unroll 4
    for (int i = 0; i < kBlockSize; ++i) {
      distances[i] = distance_to(i);
      wanted |= unsigned{xsimd::any(is_hit(lane, distances[i], priorities[i]))} << i;
    }
    if (wanted != 0) insert(lane, wanted, distances, priorities);
  }

  /// Writes `k` results of a query, once.
  template <class Index>
  void write_results(int query, std::int64_t k, T* distances, Index* indices) const {
    const auto put = [&](std::int64_t slot, Candidate<T> found) {
      distances[slot] = found.distance;
      indices[slot] = static_cast<Index>(Priority<T>::index(found.priority));
    };
    if (is_sorted()) {
      const T* first = slots_ + query;
      for (std::int64_t slot = 0; slot < length_; ++slot)
        put(slot, {first[slot * kSlotSize], first[slot * kSlotSize + kBlockSize]});
    } else {
      auto rest = heap(query);
      for (std::int64_t slot = length_ - 1; slot >= 0; --slot) put(slot, rest.pop());
    }
    for (std::int64_t slot = length_; slot < k; ++slot) put(slot, {kInfinity<T>, 0});
  }

 private:
  using Lanes = Candidate<Vector<T>>;
  static constexpr std::int64_t kSlotSize = 2 * kBlockSize;
  static constexpr Precedes<ByIndex> kPrecedes = {};

  POINTKIT_INLINE static Lanes nothing() { return {kInfinity<T>, T{0}}; }
  POINTKIT_INLINE static Lanes read(const T* slot, int lane) {
    return {load(slot + lane), load(slot + kBlockSize + lane)};
  }
  POINTKIT_INLINE static void write(T* slot, int lane, const Lanes& lanes) {
    lanes.distance.store_aligned(slot + lane);
    lanes.priority.store_aligned(slot + kBlockSize + lane);
  }
  template <class Mask>
  POINTKIT_INLINE static Lanes select(Mask mask, const Lanes& a, const Lanes& b) {
    return {xsimd::select(mask, a.distance, b.distance),
            xsimd::select(mask, a.priority, b.priority)};
  }

  [[nodiscard]] bool is_sorted() const { return length_ <= kLongestSorted; }
  [[nodiscard]] Heap<Candidate<T>, 1, Precedes<ByIndex>> heap(int query) const {
    return {reinterpret_cast<Candidate<T>*>(slots_ + kSlotSize) + query * length_, length_, {}};
  }
  [[nodiscard]] POINTKIT_INLINE auto is_hit(int lane, Vector<T> distances, T priority) const {
    return wants(lane, distances, priority) &
           ((distances >= Vector<T>(low_)) | (distances <= Vector<T>(core_)));
  }

  [[gnu::noinline]] void insert(int lane, unsigned wanted,
                                const std::array<Vector<T>, kBlockSize>& distances,
                                const T* priorities) {
    for (; wanted != 0; wanted &= wanted - 1) {
      const int i = std::countr_zero(wanted);
      if (priorities[i] == 0) return;  // the padding of the last block
      const auto hits = is_hit(lane, distances[i], priorities[i]);
      if (is_sorted()) {
        insert_sorted(lane, select(hits, {distances[i], priorities[i]}, nothing()));
      } else {
        insert_in_heaps(lane, hits.mask(), distances[i], priorities[i]);
      }
    }
  }

  // From the back, so that no step waits for the one before.
  POINTKIT_INLINE void insert_sorted(int lane, const Lanes candidate) {
    T* const first = slots_;
    Lanes here = read(last_, lane);
    auto before_here = kPrecedes(candidate, here);
    for (T* slot = last_; slot > first; slot -= kSlotSize) {
      const Lanes previous = read(slot - kSlotSize, lane);
      const auto before_previous = kPrecedes(candidate, previous);
      write(slot, lane, select(before_previous, previous, select(before_here, candidate, here)));
      here = previous;
      before_here = before_previous;
    }
    write(first, lane, select(before_here, candidate, here));
  }

  void insert_in_heaps(int lane, std::uint64_t hits, Vector<T> distances, T priority) {
    std::array<T, kLanes<T>> each;
    distances.store_unaligned(each.data());
    for (; hits != 0; hits &= hits - 1) {
      const int query = lane + std::countr_zero(hits);
      const auto own = heap(query);
      own.replace_top({each[query - lane], priority});
      last_[query] = own[0].distance;
      last_[kBlockSize + query] = own[0].priority;
    }
  }

  T low_;
  T high_;
  T core_;
  std::int64_t length_;
  T* slots_;
  T* last_;
};

template <class T, int Dims, Norm Metric, bool ByIndex>
void find(const Search& search, Range blocks) {
  const std::int64_t k = search.selection.k;
  const std::int64_t length = larger(smaller(k, search.index.size), 1);
  for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
    FirstK<T, ByIndex> first(search.selection, length, static_cast<T*>(search.lists));
    Traversal<T, Dims, Metric, FirstK<T, ByIndex>> traversal(search.index, search.queries, block,
                                                             first);
    const std::int64_t count = smaller(kBlockSize, search.queries.size - block * kBlockSize);
    const auto first_slot = [&](int query) {
      return Priority<T>::index(traversal.query_priorities()[query]) * k;
    };
    // A block's results are scattered, so their lines are fetched while it searches.
    for (int query = 0; query < count; ++query) {
      for (const Target& out : {search.distances, search.indices}) {
        prefetch((out + first_slot(query)).data, 0,
                 smaller(k * size_of(out.dtype), 4 * kCacheLine));
      }
    }
    traversal.run();
    visit_index(search.indices.dtype, [&]<class Index> {
      for (int query = 0; query < count; ++query) {
        first.write_results(query, k, search.distances.as<T>() + first_slot(query),
                            search.indices.as<Index>() + first_slot(query));
      }
    });
  }
}

}  // namespace

template <>
void find_first_k<kIsa>(const Search& search, Range blocks) {
  visit_space(search.queries, search.selection.norm, [&]<class T, int Dims, Norm Metric> {
    if constexpr (Metric == Norm::l2) {
      if (search.selection.by_index) return find<T, Dims, Metric, true>(search, blocks);
    }
    find<T, Dims, Metric, false>(search, blocks);
  });
}

}  // namespace pointkit::cpu::simd
