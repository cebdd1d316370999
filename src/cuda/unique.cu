#include "cuda/keys.cuh"
#include "cuda/runs.cuh"
#include "cuda/unique.h"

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

Runs runs_of(const Gpu& gpu, const ConstView& x, const Survey& survey) {
  return {gpu, x.extent(0), survey,
          [&](const Packing& packing) { pack_keys(gpu, packing, RowKeys{Rows(x)}); }};
}

}  // namespace

Survey survey(const ConstView& x, const Context& context) {
  const Gpu gpu(x.device(), context);
  const SurveyedRows rows = {Rows(x)};
  Survey found = {column_spans<std::uint64_t>(gpu, x.extent(0), rows.width + 1, rows)};
  found.needs_sort = found.columns.back().high > 0;
  found.columns.pop_back();
  return found;
}

std::int64_t unique(const ConstView& x, const Survey& survey,
                    const Allocate<UniqueOutputs>& allocate, const Context& context) {
  const Gpu gpu(x.device(), context);
  Runs runs = runs_of(gpu, x, survey);
  const std::int64_t count = runs.wait_for_count();
  const UniqueOutputs out = allocate(count);
  runs.write_first_rows(x, out.values);
  runs.write_inverse(out.inverse);
  runs.write_sizes(out.counts);
  runs.write_first_entries(out.first);
  return count;
}

std::int64_t coalesce(const ConstView& indices, const Survey& survey, const ConstView& values,
                      Reduce reduce, const Allocate<CoalesceOutputs>& allocate,
                      const Context& context) {
  const Gpu gpu(values.device(), context);
  Runs runs = runs_of(gpu, indices, survey);
  const std::int64_t count = runs.wait_for_count();
  const CoalesceOutputs out = allocate(count);
  runs.write_first_rows(indices, out.indices);
  runs.merge({values, reduce, out.values, out.winners});
  runs.write_inverse(out.inverse);
  if (out.counts) runs.write_sizes(*out.counts);
  return count;
}

}  // namespace pointkit::cuda
