#include "ops/search/simd/chamfer_grad.h"

#include <array>
#include <cstring>

#include "core/dispatch.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {
namespace {

// The terms (2 * grad_dist[entry]) * (from[i] - to[j]), or for the Manhattan distance with the
// sign. The plain ones have one slot and the squared distance.
template <class T, int Dims, bool IsPlain>
class Terms {
 public:
  static constexpr int kBytes = kBytesFor<T, 4>;
  static constexpr int kStep = kLanes<T, kBytes>;

  Terms(const ChamferSide& from, const ChamferSide& to, std::int64_t dims)
      : dims_(dims),
        slots_(from.slots),
        is_manhattan_(from.norm == Norm::l1),
        grad_(from.grad_dist.as<T>()),
        from_(from.points.as<T>()),
        to_(to.points.as<T>()),
        from_size_(from.row_count * dims),
        to_size_(to.row_count * dims) {}

  [[nodiscard]] std::int64_t dims() const { return Dims > 0 ? Dims : dims_; }

  [[nodiscard]] std::int64_t slots() const { return IsPlain ? 1 : slots_; }

  POINTKIT_INLINE Vector<T, kBytes> operator()(std::int64_t entry, std::int64_t i, std::int64_t j,
                                               std::int64_t axis) const {
    using Lanes = Vector<T, kBytes>;
    const Lanes offset = coordinates(from_, i * dims() + axis, from_size_) -
                         coordinates(to_, j * dims() + axis, to_size_);
    if (IsPlain || !is_manhattan_) {
      return (2 * grad_[entry]) * offset;
    }
    return keep(offset > Lanes(T{0}), Lanes(grad_[entry])) -
           keep(offset < Lanes(T{0}), Lanes(grad_[entry]));
  }

  POINTKIT_INLINE void prefetch_target(std::int64_t j) const {
    prefetch(to_ + j * dims());
    prefetch(to_ + j * dims(), kBytes - 1);
  }

 private:
  // Spare lanes hold the next point's coordinates, and end up in the padding of the sums.
  POINTKIT_INLINE static Vector<T, kBytes> coordinates(const T* points, std::int64_t at,
                                                       std::int64_t size) {
    if (at + kStep <= size) [[likely]] {
      return load<kBytes>(points + at);
    }
    std::array<T, kStep> last = {};
    for (int i = 0; i < kStep; ++i) last[i] = points[smaller(at + i, size - 1)];
    return load<kBytes>(last.data());
  }

  std::int64_t dims_;
  std::int64_t slots_;
  bool is_manhattan_;
  const T* grad_;
  const T* from_;
  const T* to_;
  std::int64_t from_size_;
  std::int64_t to_size_;
};

template <class T, class Terms>
void subtract(const Terms terms, std::int64_t first_row, const Picks& picks, T* sums) {
  const int count = picks.count;
  for (int k = 0; k < count; ++k) {
    if (k + kShortRowsAhead < count) {
      const std::int64_t coming = picks.rows[k + kShortRowsAhead];
      terms.prefetch_target(first_row + coming);
      prefetch(sums + coming * padded_dims(terms.dims()));
    }
    const std::int64_t row = picks.rows[k];
    const std::int64_t entry = picks.entries[k];
    const std::int64_t chooser = terms.slots() > 1 ? entry / terms.slots() : entry;
    for (std::int64_t axis = 0; axis < terms.dims(); axis += Terms::kStep) {
      T* sum = sums + row * padded_dims(terms.dims()) + axis;
      (load<Terms::kBytes>(sum) - terms(entry, chooser, first_row + row, axis))
          .store_unaligned(sum);
    }
  }
}

template <class T, class Terms, class Index>
void add(const Terms terms, const Index* indices, Segment segment, const T* sums, T* out) {
  const std::int64_t size = segment.entries.size() * terms.dims();
  for (std::int64_t row = 0; row < segment.entries.size(); ++row) {
    const std::int64_t i = segment.entries.begin + row;
    const Range entries = {i * terms.slots(), (i + 1) * terms.slots()};
    prefetch(indices + entries.begin, kStreamAheadBytes);
    if (entries.begin + kShortRowsAhead < segment.entries.end * terms.slots()) {
      const std::int64_t coming = indices[entries.begin + kShortRowsAhead];
      if (in_range(coming, segment.rows.size())) terms.prefetch_target(segment.rows.begin + coming);
    }
    for (std::int64_t axis = 0; axis < terms.dims(); axis += Terms::kStep) {
      auto sum = load<Terms::kBytes>(sums + row * padded_dims(terms.dims()) + axis);
      for (auto entry = entries.begin; entry < entries.end; ++entry) {
        const std::int64_t index = indices[entry];
        if (in_range(index, segment.rows.size()))
          sum += terms(entry, i, segment.rows.begin + index, axis);
      }
      const std::int64_t at = row * terms.dims() + axis;
      if (at + Terms::kStep <= size) [[likely]] {
        sum.store_unaligned(out + at);
      } else {
        std::array<T, Terms::kStep> last;
        sum.store_unaligned(last.data());
        std::memcpy(out + at, last.data(), (size - at) * sizeof(T));
      }
    }
  }
}

template <class Body>
POINTKIT_INLINE void with_terms(const ChamferSide& from, const ChamferSide& to, std::int64_t dims,
                                const Body& body) {
  visit_real(from.points.dtype, [&]<class T> {
    visit_dims(dims, [&]<int Dims> {
      if constexpr (Dims > 0) {
        if (from.slots == 1 && from.norm == Norm::l2)
          return body(Terms<T, Dims, true>(from, to, dims));
      }
      body(Terms<T, Dims, false>(from, to, dims));
    });
  });
}

}  // namespace

template <>
void subtract_chosen_terms<kIsa>(const ChamferSide& own, const ChamferSide& other,
                                 std::int64_t dims, std::int64_t first_row, const Picks& picks,
                                 Target sums) {
  with_terms(other, own, dims,
             [&]<class T, int Dims, bool IsPlain>(const Terms<T, Dims, IsPlain>& terms) {
               subtract(terms, first_row, picks, sums.as<T>());
             });
}

template <>
void add_own_terms<kIsa>(const ChamferSide& own, const ChamferSide& other, std::int64_t dims,
                         Segment segment, Target sums, Target out) {
  with_terms(own, other, dims,
             [&]<class T, int Dims, bool IsPlain>(const Terms<T, Dims, IsPlain>& terms) {
               visit_index(own.indices.dtype, [&]<class Index> {
                 add(terms, own.indices.as<Index>(), segment, sums.as<T>(), out.as<T>());
               });
             });
}

}  // namespace pointkit::cpu::simd
