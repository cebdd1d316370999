#pragma once

#include <cstdint>

#include "engines/index/cuda/sorted_list.cuh"
#include "runtime/cuda/warp.cuh"

// A whole warp serves one query, and each lane looks at one point or box. So a few thousand queries
// fill a GPU, and each stops as soon as it is done. The queries need no index of their own.
namespace pointkit::cuda {

/// The best candidates so far, `PerLane` after another in each lane.
template <class T, int PerLane>
class WarpList {
 public:
  static constexpr int kCapacity = PerLane * kWarpSize;

  __device__ WarpList(const Results<T>& results, std::int64_t row)
      : results_(results), first_slot_(row * results.k), list_(-first_own_slot(), worst_) {}

  [[nodiscard]] __device__ bool is_complete() const { return false; }
  [[nodiscard]] __device__ bool wants(Candidate<T> candidate) const {
    return candidate.distance <= results_.high && Precedes{results_.by_index}(candidate, worst_);
  }

  /// Each lane brings a point.
  __device__ void take(Candidate<T> own) {
    unsigned offered = __ballot_sync(kAllLanes, wants(own) && !results_.is_too_near(own.distance));
    while (offered != 0) {
      const Candidate<T> newcomer = of_lane(own, lowest_bit(offered));
      const Candidate<T> before = of_lane(list_.items[PerLane - 1], (lane() - 1) & (kWarpSize - 1));
      list_.insert(newcomer, {results_.by_index}, lane() > 0 ? before : list_.filler());
      worst_ = of_lane(list_.items[PerLane - 1], kWarpSize - 1);
      offered &= (offered - 1) & __ballot_sync(kAllLanes, wants(own));
    }
  }

  /// Returns how many slots it has written.
  [[nodiscard]] __device__ std::int64_t write() const {
#pragma unroll
    for (int i = 0; i < PerLane; ++i) {
      const int slot = first_own_slot() + i;
      if (slot >= 0) results_.put(first_slot_ + slot, list_.items[i]);
    }
    return results_.length;
  }

 private:
  __device__ static Candidate<T> of_lane(Candidate<T> own, int source) {
    return {from_lane(own.distance, source), from_lane(own.index, source)};
  }

  /// Negative for fillers.
  [[nodiscard]] __device__ int first_own_slot() const {
    return lane() * PerLane - (kCapacity - static_cast<int>(results_.length));
  }

  const Results<T>& results_;
  std::int64_t first_slot_;
  Candidate<T> worst_ = nothing<T>(true);
  SortedList<T, PerLane> list_;
};

/// For points that come in the order of their indices: hits go straight to the output.
template <class T>
class FirstHits {
 public:
  __device__ FirstHits(const Results<T>& results, std::int64_t row)
      : results_(results), first_slot_(row * results.k) {}

  [[nodiscard]] __device__ bool is_complete() const { return count_ >= results_.k; }

  __device__ void take(Candidate<T> own) {
    const bool is_hit = own.distance <= results_.high && !results_.is_too_near(own.distance);
    const unsigned hits = __ballot_sync(kAllLanes, is_hit);
    const std::int64_t slot = count_ + rank_among(hits);
    if (is_hit && slot < results_.k) results_.put(first_slot_ + slot, own);
    count_ += __popc(hits);
  }

  [[nodiscard]] __device__ std::int64_t write() const { return count_; }

 private:
  const Results<T>& results_;
  std::int64_t first_slot_;
  std::int64_t count_ = 0;
};

/// A finite query, and the cloud that it is searched in.
template <class T>
struct Query {
  const Points<T>& queries;
  std::int64_t row;
  std::array<T, kAxes> at;
  std::int64_t cloud;
  Norm norm;

  [[nodiscard]] __device__ T distance_to(const std::array<T, kAxes>& point, const Points<T>& points,
                                         std::int64_t point_row) const {
    const T near = length(norm, [&](int axis) { return at[axis] - point[axis]; });
    return with_other_axes(norm, near, queries, row, points, point_row);
  }
};

/// Shows a collector all points of the query's cloud, in order.
template <class T>
struct EveryPoint {
  Points<T> points;

  template <class Collector>
  __device__ void show(const Query<T>& query, Collector& collector) const {
    const Range rows = points.clouds[query.cloud];
    for (auto first = rows.begin; first < rows.end && !collector.is_complete();
         first += kWarpSize) {
      const std::int64_t row = first + lane();
      T distance =
          row < rows.end ? query.distance_to(indexed_axes(points, row), points, row) : kNaN<T>;
      // Finite points can be infinitely far apart, and are neighbours all the same.
      if (distance == kInfinity<T> && !points.is_finite(row)) distance = kNaN<T>;
      collector.take({distance, static_cast<std::uint32_t>(row - rows.begin)});
    }
  }
};

/// Shows it the blocks of a tree that can hold what it wants, the most promising first.
template <class T>
struct PromisingBlocks {
  Tree<T> tree;
  bool by_index;

  template <class Collector>
  __device__ void show(const Query<T>& query, Collector& collector) const {
    const Range rows = tree.source.clouds[query.cloud];
    if (rows.size() > 0) visit<kMaxLevels - 1>(query, rows, 0, collector);
  }

  // The levels above a cloud's own top have one child, which has no box.
  template <int Level, class Collector>
  __device__ __forceinline__ void visit(const Query<T>& query, Range rows, int node,
                                        Collector& collector) const {
    constexpr std::uint32_t kDone = UINT32_MAX;
    const int count = static_cast<int>(Tree<T>::box_count(rows.size(), Level));
    bool is_open = node * kWarpSize + lane() < count;
    Candidate<T> best = {0, 0};  // that the lane's box can hold
    if (is_open && (Level == 0 || count > 1)) {
      const Box<T> box = tree.boxes(query.cloud, Level)[node * kWarpSize + lane()];
      best = {gap(query.norm, box, query.at, query.at), box.lowest_index};
    }
    while (true) {
      is_open = is_open && collector.wants(best);
      const std::uint32_t turn = !is_open ? kDone : by_index ? best.index : rank_of(best.distance);
      const std::uint32_t next = warp_min(turn);
      if (next == kDone) return;
      const int child = lowest_bit(__ballot_sync(kAllLanes, turn == next));
      if (child == lane()) is_open = false;
      const int number = node * kWarpSize + child;
      if constexpr (Level > 0) {
        visit<Level - 1>(query, rows, number, collector);
      } else {
        const Point<T> point =
            tree.point(rows.begin + std::int64_t{number} * kWarpSize + lane(), rows);
        collector.take({is_finite_number(point.at[0])
                            ? query.distance_to(point.at, tree.source, rows.begin + point.index)
                            : kNaN<T>,
                        point.index});
      }
    }
  }
};

/// The body of a launch with a warp for each row of the queries. It leaves padding alone.
template <class T, class Collector, class Candidates>
struct WarpSearch {
  Points<T> queries;
  Candidates candidates;
  Norm norm;
  Results<T> results;

  __device__ void operator()(std::int64_t row) const {
    const std::int64_t cloud = queries.clouds.cloud_at(row);
    if (row >= queries.clouds[cloud].end) return;
    const bool is_finite = queries.is_finite(row);
    std::int64_t written = 0;
    if (is_finite) {
      Collector collector(results, row);
      candidates.show({queries, row, indexed_axes(queries, row), cloud, norm}, collector);
      written = collector.write();
    }
    for (auto slot = written + lane(); slot < results.k; slot += kWarpSize)
      results.put(row * results.k + slot, nothing<T>(is_finite));
  }
};

}  // namespace pointkit::cuda
