#include "engines/sort/cuda/keys.cuh"

#include "engines/sort/cuda/runs.cuh"

namespace pointkit::cuda {
namespace {

struct Rows {
  Ordinals ordinals;
  std::int64_t width;

  explicit Rows(const ConstView& x) : ordinals(x), width(x.rank() == 2 ? x.extent(1) : 1) {}

  [[nodiscard]] __device__ std::uint64_t at(std::int64_t row, std::int64_t column) const {
    return ordinals(row * width + column, row);
  }

  [[nodiscard]] __device__ bool descends(std::int64_t row) const {
    for (std::int64_t column = 0; row > 0 && column < width; ++column) {
      if (at(row, column) != at(row - 1, column)) return at(row, column) < at(row - 1, column);
    }
    return false;
  }
};

/// With one more column, which is 1 where a row is out of order.
struct SurveyedRows : Rows {
  __device__ Span<std::uint64_t> operator()(std::int64_t row, std::int64_t column) const {
    const std::uint64_t value =
        column < width ? at(row, column) : static_cast<std::uint64_t>(descends(row));
    return {value, value};
  }
};

struct RowKeys : Rows {
  __device__ std::uint64_t operator()(const KeyWord& word, std::int64_t row) const {
    std::uint64_t key = 0;
    for (int i = 0; i < word.field_count; ++i)
      key |= word.fields[i].place(at(row, word.fields[i].column));
    return key;
  }
};

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
Survey survey_rows<Device::cuda>(const ConstView& x, const Context& context) {
  const Gpu gpu(x.device(), context);
  const SurveyedRows rows = {Rows(x)};
  Survey found = {column_spans<std::uint64_t>(gpu, x.extent(0), rows.width + 1, rows)};
  found.needs_sort = found.columns.back().high > 0;
  found.columns.pop_back();
  return found;
}

template <>
std::int64_t sort_rows<Device::cuda>(const ConstView& x, const Survey& survey, std::int64_t width,
                                     const Context& context,
                                     const std::function<void(const SortedRuns&)>& use) {
  const Gpu gpu(x.device(), context, runs_bytes(x.extent(0), width));
  Runs runs(gpu, x.extent(0), survey,
            [&](const Packing& packing) { pack_keys(gpu, packing, RowKeys{Rows(x)}); });
  runs.wait_for_count();
  use(runs);
  return runs.count();
}

}  // namespace pointkit::backend
