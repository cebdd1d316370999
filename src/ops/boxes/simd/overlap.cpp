#include "ops/boxes/simd/overlap.h"

#include <array>
#include <cstring>

#include "core/dispatch.h"
#include "runtime/simd/transpose.h"

namespace pointkit::cpu::simd {
namespace {

using Lanes = Vector<double>;
constexpr int kPairs = kLanes<double>;
constexpr int kFields = 8;  // of a box
static_assert(kPairs <= kMostPairsAtOnce);

/// `box_at(lane)` in each lane.
template <class BoxAt>
POINTKIT_INLINE geometry::Box<Lanes> side_by_side(const BoxAt& box_at) {
  std::array<const double*, kPairs> rows;
  for (int lane = 0; lane < kPairs; ++lane)
    rows[lane] = reinterpret_cast<const double*>(box_at(lane));
  std::array<Lanes, kFields> fields;
#pragma GCC unroll 4
  for (int field = 0; field < kFields; field += 2) {
    const auto tile = load_tile<double>([&](int lane) { return rows[lane]; }, field);
    fields[field] = xsimd::bitwise_cast<double>(tile[0]);
    fields[field + 1] = xsimd::bitwise_cast<double>(tile[1]);
  }
  return {fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[7]};
}

/// Calls `body(first, a, b)` for each vector of pairs. Spare lanes repeat the last pair.
template <class Body>
POINTKIT_INLINE void for_each_vector(const PairList& pairs, const Body& body) {
  const bool is_listed = pairs.partners != nullptr;
  for (std::int64_t first = 0; first < pairs.count; first += kPairs) {
    const auto pair_in = [&](int lane) { return smaller(first + lane, pairs.count - 1); };
    body(first, side_by_side([&](int lane) { return pairs.a + (is_listed ? 0 : pair_in(lane)); }),
         side_by_side([&](int lane) {
           return pairs.b + (is_listed ? pairs.partners[pair_in(lane)] : pair_in(lane));
         }));
  }
}

}  // namespace

template <>
void make_boxes<kIsa>(Source rows, geometry::BoxFormat format, std::int64_t count,
                      SolvedBox* boxes) {
  constexpr std::int64_t kRun = 64;
  std::array<std::array<double, kRun>, geometry::kParameters> columns = {};
  for (std::int64_t done = 0; done < count; done += kRun) {
    const std::int64_t size = smaller(kRun, count - done);
    visit_float(rows.dtype, [&]<class T> {
      const T* from = rows.as<T>() + done * format.columns;
      for (int parameter = 0; parameter < geometry::kParameters; ++parameter) {
        const int column = format.column_of(parameter);
        for (std::int64_t i = 0; i < size; ++i) {
          columns[parameter][i] = column < 0 ? geometry::BoxFormat::default_of(parameter)
                                             : convert<double>(from[i * format.columns + column]);
        }
      }
    });
    for (std::int64_t first = 0; first < size; first += kPairs) {
      geometry::Parameters<Lanes> given;
      for (int i = 0; i < geometry::kParameters; ++i) given[i] = load(&columns[i][first]);
      const auto fields = std::bit_cast<std::array<std::array<double, kPairs>, kFields>>(
          geometry::make_box(format.widened(given)));
      for (int lane = 0; lane < smaller(kPairs, size - first); ++lane) {
        boxes[done + first + lane] = {fields[0][lane], fields[1][lane], fields[2][lane],
                                      fields[3][lane], fields[4][lane], fields[5][lane],
                                      fields[6][lane], fields[7][lane]};
      }
    }
  }
}

template <>
void measure_boxes<kIsa>(geometry::Measure what, const PairList& pairs, double* out) {
  for_each_vector(pairs, [&](std::int64_t first, const auto& a, const auto& b) {
    geometry::measure(what, a, b).store_unaligned(out + first);
  });
}

template <>
void differentiate_boxes<kIsa>(geometry::Measure what, const PairList& pairs, const double* weights,
                               geometry::BoxFormat format, double* rows) {
  std::memset(rows, 0, pairs.count * format.columns * sizeof(double));
  for_each_vector(pairs, [&](std::int64_t first, const auto& a, const auto& b) {
    const geometry::Parameters<Lanes> slopes = geometry::slopes(what, a, b);
    for (int parameter = 0; parameter < geometry::kParameters; ++parameter) {
      const int column = format.column_of(parameter);
      if (column < 0) continue;
      std::array<double, kPairs> lanes;
      slopes[parameter].store_unaligned(lanes.data());
      for (auto i = first; i < smaller(first + kPairs, pairs.count); ++i)
        rows[i * format.columns + column] = lanes[i - first] * weights[i];
    }
  });
}

}  // namespace pointkit::cpu::simd
