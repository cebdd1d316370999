#include "ops/check.h"

#include <algorithm>
#include <array>

#include "common/dispatch.h"
#include "cpu/index_check.h"

namespace pointkit::ops {
namespace {

std::string join(Extents numbers) {
  std::string text;
  for (const std::int64_t number : numbers) {
    text.append(text.empty() ? "" : ", ").append(std::to_string(number));
  }
  return text;
}

std::int64_t integer_at(const ConstView& array, std::int64_t position) {
  return visit_index(array.dtype(),
                     [&]<class Index> { return std::int64_t{array.data<Index>()[position]}; });
}

}  // namespace

std::string to_string(Extents shape) {
  return std::string("(").append(join(shape)).append(shape.size() == 1 ? ",)" : ")");
}

Shape unravel(std::int64_t position, const Shape& shape) {
  Shape place(shape.size());
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    place[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return place;
}

std::string describe_element(std::string_view name, const ConstView& array, std::int64_t position) {
  return std::string(name) + "[" + join(unravel(position, array.shape())) + "] is " +
         std::to_string(integer_at(array, position));
}

Check::Check(std::string_view operation, const Context& context)
    : operation_(operation), context_(context) {
  if (context.threads < 0) fail("threads must not be negative, but is ", context.threads);
}

void Check::dtype(std::string_view name, const ConstView& array,
                  std::initializer_list<DType> allowed) const {
  if (std::ranges::find(allowed, array.dtype()) != allowed.end()) return;
  std::vector<DType> distinct(allowed);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  std::string names;
  for (const DType dtype : distinct) {
    if (!names.empty()) names += dtype == distinct.back() ? " or " : ", ";
    names += name_of(dtype);
  }
  fail<TypeError>(name, " must be ", names, ", but is ", name_of(array.dtype()));
}

void Check::floats(std::string_view name, const ConstView& array) const {
  dtype(name, array, {DType::float16, DType::bfloat16, DType::float32, DType::float64});
}

void Check::integers(std::string_view name, const ConstView& array) const {
  dtype(name, array, {DType::int32, DType::int64});
}

void Check::rank(std::string_view name, const ConstView& array, std::initializer_list<int> allowed,
                 std::string_view axes) const {
  if (std::ranges::find(allowed, array.rank()) != allowed.end()) return;
  fail(name, " must have shape ", axes, ", but has ", to_string(array.shape()));
}

void Check::shape(std::string_view name, const ConstView& array, Extents expected) const {
  if (std::ranges::equal(array.shape(), expected)) return;
  fail(name, " must have shape ", to_string(expected), ", but has ", to_string(array.shape()));
}

void Check::output(std::string_view name, const ConstView& array, DType dtype,
                   Extents shape) const {
  this->dtype(name, array, {dtype});
  this->shape(name, array, shape);
}

void Check::index_output(std::string_view name, const ConstView& array, Extents shape,
                         std::int64_t bound) const {
  integers(name, array);
  this->shape(name, array, shape);
  if (array.dtype() == DType::int32 && bound - 1 > INT32_MAX) {
    fail(name, " can reach ", bound - 1, ", which does not fit int32; use int64");
  }
}

void Check::indices(std::string_view name, const ConstView& array,
                    std::span<const Segment> segments, std::string_view rows_name) const {
  if (!checks_indices()) return;
  const auto position = cpu::find_bad_index(array, segments, context_);
  if (!position) return;
  const auto segment = std::ranges::find_if(
      segments, [&](const Segment& other) { return other.entries.end > *position; });
  const std::string cloud =
      segments.size() > 1 ? "cloud " + std::to_string(segment - segments.begin()) + " of " : "";
  fail<IndexError>(describe_element(name, array, *position), ", but ", cloud, rows_name, " has ",
                   segment->rows.size(), " rows");
}

std::vector<std::int64_t> Check::read_counts(std::string_view name, const ConstView& counts,
                                             std::string_view array_name,
                                             std::int64_t limit) const {
  integers(name, counts);
  rank(name, counts, {1}, "(B,)");
  std::vector<std::int64_t> result(counts.size());
  for (std::int64_t cloud = 0; cloud < counts.size(); ++cloud) {
    result[cloud] = integer_at(counts, cloud);
    if (result[cloud] < 0 || result[cloud] > limit) {
      fail(name, " must be from 0 to the ", limit, " rows of ", array_name, ", but is ",
           result[cloud], " for cloud ", cloud);
    }
  }
  return result;
}

std::vector<Range> Check::stacked_rows(std::string_view name, const ConstView& counts,
                                       std::string_view array_name, std::int64_t row_count) const {
  std::vector<Range> rows;
  rows.reserve(counts.size());
  std::int64_t total = 0;
  for (const std::int64_t count : read_counts(name, counts, array_name, row_count)) {
    if (count > row_count - total) {
      fail(name, " adds up to ", static_cast<std::uint64_t>(total) + count, " by cloud ",
           rows.size(), ", but ", array_name, " has ", row_count, " rows");
    }
    rows.push_back({total, total + count});
    total += count;
  }
  if (total != row_count) {
    fail(name, " adds up to ", total, ", but ", array_name, " has ", row_count, " rows");
  }
  return rows;
}

std::vector<Range> Check::padded_rows(std::string_view name, const std::optional<ConstView>& counts,
                                      std::string_view array_name, const ConstView& array) const {
  const std::int64_t padded = array.extent(1);
  const std::vector<std::int64_t> lengths =
      counts ? read_counts(name, *counts, array_name, padded)
             : std::vector<std::int64_t>(array.extent(0), padded);
  if (counts) shape(name, *counts, std::array{array.extent(0)});
  std::vector<Range> rows(lengths.size());
  for (std::int64_t cloud = 0; cloud < std::ssize(rows); ++cloud) {
    rows[cloud] = {cloud * padded, cloud * padded + lengths[cloud]};
  }
  return rows;
}

std::vector<Segment> Check::segments(std::string_view entries_name, std::span<const Range> entries,
                                     std::string_view rows_name,
                                     std::span<const Range> rows) const {
  if (entries.size() != rows.size()) {
    fail(entries_name, " and ", rows_name, " must have the same number of clouds, but have ",
         entries.size(), " and ", rows.size());
  }
  std::vector<Segment> result(entries.size());
  for (std::size_t cloud = 0; cloud < result.size(); ++cloud) {
    result[cloud] = {entries[cloud], rows[cloud]};
  }
  return result;
}

}  // namespace pointkit::ops
