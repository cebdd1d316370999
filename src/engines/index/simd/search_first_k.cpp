#include <array>
#include <bit>
#include <cstring>

#include "engines/index/heap.h"
#include "engines/index/simd/search.h"
#include "engines/index/simd/sorted_lists.h"
#include "engines/index/simd/traversal.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

// Up to this length, all lanes work on their sorted lists together. Beyond it each has a heap.
constexpr std::int64_t kLongestSorted = 4096;

// The memory starts with each query's last candidate, as a row of distances and one of priorities.
template <class T, bool ByIndex>
class FirstK {
 public:
  FirstK(const Selection& selection, std::int64_t length, T* memory)
      : low_(static_cast<T>(selection.low)),
        high_(static_cast<T>(selection.high)),
        core_(static_cast<T>(selection.core)),
        length_(length),
        last_(memory) {
    for (int lane = 0; lane < kBlockSize; lane += kLanes<T>) {
      set_last(lane, nothing());
      for (std::int64_t i = 0; is_sorted() && i < round_up(length, kBlockSize); ++i)
        lists(lane).rows[i] = Keys::pack(nothing());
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
           Precedes<ByIndex>{}(Lanes{distances, priority}, last(lane));
  }

  template <class DistanceTo>
  POINTKIT_INLINE void take(int lane, const DistanceTo& distance_to, const T* priorities) {
    std::array<Vector<T>, kBlockSize> distances;
    unsigned wanted = 0;
#pragma GCC unroll 4
    for (int i = 0; i < kBlockSize; ++i) {
      distances[i] = distance_to(i);
      wanted |= unsigned{xsimd::any(wants(lane, distances[i], priorities[i]))} << i;
    }
    if (wanted == 0) return;
    is_sorted() ? add_to_lists(lane, wanted, distances, priorities)
                : add_to_heaps(lane, wanted, distances, priorities);
  }

  /// Writes `k` results for each of `count` queries, from `first_slots` on, once.
  template <class Index>
  void write_results(std::int64_t count, std::int64_t k, const std::int64_t* first_slots,
                     T* distances, Index* indices) const {
    const auto put = [&](int query, std::int64_t slot, Candidate<T> found) {
      distances[first_slots[query] + slot] = found.distance;
      indices[first_slots[query] + slot] = static_cast<Index>(Priority<T>::index(found.priority));
    };
    for (int query = 0; query < count; ++query) {
      if (is_sorted()) {
        const int lane = query % kLanes<T>;
        auto* rows = lists(query - lane).rows;
        // Rows are unpacked in place. Keys are of another type, so this goes by bytes.
        auto* bytes = reinterpret_cast<std::byte*>(rows);
        for (std::int64_t slot = 0; lane == 0 && slot < length_; ++slot) {
          const Lanes found = Keys::unpack(rows[slot]);
          std::memcpy(bytes + slot * sizeof(Lanes), &found, sizeof(Lanes));
        }
        for (std::int64_t slot = 0; slot < length_; ++slot) {
          const std::byte* own = bytes + slot * sizeof(Lanes) + lane * sizeof(T);
          Candidate<T> found;
          std::memcpy(&found.distance, own, sizeof(T));
          std::memcpy(&found.priority, own + sizeof(Vector<T>), sizeof(T));
          put(query, slot, found);
        }
      } else {
        auto rest = heap(query);
        for (std::int64_t slot = length_ - 1; slot >= 0; --slot) put(query, slot, rest.pop());
      }
      for (std::int64_t slot = length_; slot < k; ++slot) put(query, slot, {kInfinity<T>, 0});
    }
  }

 private:
  using Lanes = Candidate<Vector<T>>;
  using Keys = SortKeys<T, ByIndex>;
  using Distances = std::array<Vector<T>, kBlockSize>;

  POINTKIT_INLINE static Lanes nothing() { return {kInfinity<T>, T{0}}; }
  [[nodiscard]] POINTKIT_INLINE Lanes last(int lane) const {
    return {load(last_ + lane), load(last_ + kBlockSize + lane)};
  }
  POINTKIT_INLINE void set_last(int lane, const Lanes& lanes) {
    lanes.distance.store_aligned(last_ + lane);
    lanes.priority.store_aligned(last_ + kBlockSize + lane);
  }

  [[nodiscard]] bool is_sorted() const { return length_ <= kLongestSorted; }
  [[nodiscard]] POINTKIT_INLINE SortedLists<Keys> lists(int lane) const {
    T* first = last_ + 2 * (kBlockSize + lane * round_up(length_, kBlockSize));
    return {reinterpret_cast<typename Keys::Row*>(first), length_};
  }
  [[nodiscard]] Heap<Candidate<T>, 1, Precedes<ByIndex>> heap(int query) const {
    return {reinterpret_cast<Candidate<T>*>(last_ + 2 * kBlockSize) + query * length_, length_, {}};
  }

  // The padding of the last block has priority 0.
  [[nodiscard]] POINTKIT_INLINE auto is_eligible(Vector<T> distances, T priority) const {
    return (distances <= Vector<T>(priority > 0 ? high_ : -1)) &
           ((distances >= Vector<T>(low_)) | (distances <= Vector<T>(core_)));
  }

  [[gnu::noinline]] void add_to_lists(int lane, unsigned wanted, const Distances& distances,
                                      const T* priorities) {
    const auto row = [&](int i) __attribute__((always_inline)) {
      const auto eligible = is_eligible(distances[i], priorities[i]);
      return Keys::pack({xsimd::select(eligible, distances[i], Vector<T>(kInfinity<T>)),
                         keep(eligible, Vector<T>(priorities[i]))});
    };
    const SortedLists<Keys> own = lists(lane);
    if (own.prefers_merge(std::popcount(wanted))) {
      std::array<typename Keys::Row, kBlockSize> block;
      for (int i = 0; i < kBlockSize; ++i) block[i] = row(i);
      for (std::size_t part = 0; part < block[0].size(); ++part) own.merge(block, part);
    } else {
      for (; wanted != 0; wanted &= wanted - 1) own.insert(row(std::countr_zero(wanted)));
    }
    set_last(lane, Keys::unpack(own.rows[length_ - 1]));
  }

  [[gnu::noinline]] void add_to_heaps(int lane, unsigned wanted, const Distances& distances,
                                      const T* priorities) {
    for (; wanted != 0; wanted &= wanted - 1) {
      const int i = std::countr_zero(wanted);
      std::array<T, kLanes<T>> each;
      distances[i].store_unaligned(each.data());
      const auto hits =
          wants(lane, distances[i], priorities[i]) & is_eligible(distances[i], priorities[i]);
      for (std::uint64_t left = hits.mask(); left != 0; left &= left - 1) {
        const int query = lane + std::countr_zero(left);
        const auto own = heap(query);
        own.replace_top({each[query - lane], priorities[i]});
        last_[query] = own[0].distance;
        last_[kBlockSize + query] = own[0].priority;
      }
    }
  }

  T low_;
  T high_;
  T core_;
  std::int64_t length_;
  T* last_;
};

template <class T, int Dims, Norm Metric, bool ByIndex>
void find(const Search& search, Range blocks) {
  const std::int64_t k = search.selection.k;
  const std::int64_t length = larger(smaller(k, search.index.size), 1);
  for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
    if (search.interruption.is_requested()) return;
    FirstK<T, ByIndex> first(search.selection, length, static_cast<T*>(search.lists));
    Traversal<T, Dims, Metric, FirstK<T, ByIndex>> traversal(search.index, search.queries, block,
                                                             first);
    const std::int64_t count = smaller(kBlockSize, search.queries.size - block * kBlockSize);
    // A block's results are scattered, so their lines are fetched while it searches.
    std::array<std::int64_t, kBlockSize> first_slots;
    for (int query = 0; query < count; ++query) {
      first_slots[query] = Priority<T>::index(traversal.query_priorities()[query]) * k;
      for (const Target& out : {search.distances, search.indices}) {
        prefetch((out + first_slots[query]).data, 0,
                 smaller(k * size_of(out.dtype), 4 * kCacheLine));
      }
    }
    traversal.run();
    visit_index(search.indices.dtype, [&]<class Index> {
      first.write_results(count, k, first_slots.data(), search.distances.as<T>(),
                          search.indices.as<Index>());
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
