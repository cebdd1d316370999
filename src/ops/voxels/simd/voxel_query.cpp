#include "ops/voxels/simd/voxel_query.h"

#include <bit>

#include "core/dispatch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {
namespace {

struct AnyIntegers {
  Source elements;

  POINTKIT_INLINE std::int64_t operator[](std::int64_t i) const {
    return visit_index(elements.dtype,
                       [&]<class Index> { return std::int64_t{elements.as<Index>()[i]}; });
  }
};

template <class T, class Row>
struct TypedArrays {
  const T* query;
  const T* points;
  AnyIntegers cells;
  const Row* grid;
  std::int64_t grid_size;
  Target idx;

  /// Most lines of a window are empty, and are passed over in a load or two.
  [[nodiscard]] POINTKIT_INLINE std::uint32_t occupied(std::int64_t first,
                                                       std::int64_t count) const {
    std::uint64_t bits = 0;
    if (first + WindowScan::kRun <= grid_size) {
      for (std::int64_t i = 0; i < count; i += kLanes<Row>)
        bits |= (load(grid + first + i) >= Row{0}).mask() << i;
    } else {
      for (std::int64_t i = 0; i < count; ++i) bits |= std::uint64_t{grid[first + i] >= 0} << i;
    }
    return static_cast<std::uint32_t>(bits & ((std::uint64_t{1} << count) - 1));
  }
  POINTKIT_INLINE static int lowest(std::uint32_t bits) { return std::countr_zero(bits); }

  POINTKIT_INLINE void set(std::int64_t slot, std::int64_t row) const {
    visit_index(idx.dtype, [&]<class Index> { idx.as<Index>()[slot] = static_cast<Index>(row); });
  }
};

}  // namespace

template <>
void scan_windows<kIsa>(const WindowScan& scan, const WindowArrays& arrays, Range queries) {
  const WindowScan own = scan;  // which no store can then change
  const auto [clouds, x, y, z] = scan.extents;
  const std::int64_t grid_size = clouds * x * y * z;
  visit_real(arrays.query.dtype, [&]<class T> {
    visit_index(arrays.grid.dtype, [&]<class Row> {
      const TypedArrays<T, Row> typed = {arrays.query.as<T>(),
                                         arrays.points.as<T>(),
                                         {arrays.cells},
                                         arrays.grid.as<Row>(),
                                         grid_size,
                                         arrays.idx};
      for (auto query = queries.begin; query < queries.end; ++query) own.search<T>(typed, query);
    });
  });
}

}  // namespace pointkit::cpu::simd
