#include "checks/check.h"

#include <algorithm>
#include <array>

#include "build_facts.h"
#include "checks/cpu/index_check.h"
#include "checks/on_host.h"
#include "core/dispatch.h"

namespace pointkit::ops {
namespace {

std::string describe_device(int device) {
  return device == kHost ? "the host" : "GPU " + std::to_string(device);
}

}  // namespace

Shape unravel(std::int64_t position, const Shape& shape) {
  Shape place(shape.size());
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    place[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return place;
}

std::int64_t integer_at(const ConstView& array, std::int64_t position) {
  return visit_index(array.dtype(),
                     [&]<class Index> { return std::int64_t{array.data<Index>()[position]}; });
}

std::string describe_element(std::string_view name, const ConstView& array, std::int64_t position) {
  return std::string("`").append(name) + "`[" + join(unravel(position, array.shape())) + "] is " +
         std::to_string(integer_at(array, position));
}

Check::Check(std::string_view operation, const ConstView& lead, const Context& context)
    : device_(lead.device()), operation_(operation), context_(context) {
  if (on_gpu() && !kHasCuda) {
    fail("the arrays are on a GPU, but pointkit was built without CUDA: ", build::kNoCudaReason,
         ". When that is mended, build it again: pip install --force-reinstall --no-cache-dir "
         "--no-deps -Ccmake.define.POINTKIT_CUDA=ON SOURCE");
  }
  if (context.threads < 0) fail("threads must not be negative, but is ", context.threads);
}

void Check::dtype(std::string_view name, const ConstView& array,
                  std::initializer_list<DType> allowed) const {
  if (array.device() != device_) {
    fail(Name{name}, " is on ", describe_device(array.device()), ", but the data is on ",
         describe_device(device_));
  }
  if (std::ranges::find(allowed, array.dtype()) != allowed.end()) return;
  std::vector<DType> distinct(allowed);
  // NOLINTNEXTLINE(modernize-use-ranges): Clang before 16 cannot compile libstdc++'s subrange
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  std::string names;
  for (const DType dtype : distinct) {
    if (!names.empty()) names += dtype == distinct.back() ? " or " : ", ";
    names += name_of(dtype);
  }
  fail<TypeError>(Name{name}, " must be ", names, ", but is ", name_of(array.dtype()));
}

void Check::floats(std::string_view name, const ConstView& array) const {
  dtype(name, array, {DType::float16, DType::bfloat16, DType::float32, DType::float64});
}

void Check::integers(std::string_view name, const ConstView& array) const {
  dtype(name, array, {DType::int32, DType::int64});
}

void Check::summable(std::string_view name, const ConstView& array) const {
  dtype(name, array,
        {DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int32,
         DType::int64});
}

void Check::rank(std::string_view name, const ConstView& array, std::initializer_list<int> allowed,
                 std::string_view axes) const {
  if (std::ranges::find(allowed, array.rank()) != allowed.end()) return;
  fail(Name{name}, " must have shape ", axes, ", but has ", to_string(array.shape()));
}

void Check::shape(std::string_view name, const ConstView& array, Extents expected) const {
  if (std::ranges::equal(array.shape(), expected)) return;
  fail(Name{name}, " must have shape ", to_string(expected), ", but has ",
       to_string(array.shape()));
}

void Check::output(std::string_view name, const ConstView& array, DType dtype,
                   Extents shape) const {
  this->dtype(name, array, {dtype});
  this->shape(name, array, shape);
}

View Check::room(std::string_view name, const View& array, DType dtype, const Shape& shape) const {
  this->dtype(name, array, {dtype});
  Shape used = array.shape();
  if (!used.empty()) used[0] = smaller(used[0], shape[0]);
  if (used != shape) {
    fail(Name{name}, " must have shape ", to_string(shape), " or more rows, but has ",
         to_string(array.shape()));
  }
  return {array.mutable_data(), dtype, std::move(used), array.device()};
}

View Check::index_room(std::string_view name, const View& array, const Shape& shape) const {
  integers(name, array);
  return room(name, array, array.dtype(), shape);
}

void Check::index_output(std::string_view name, const ConstView& array, Extents shape,
                         std::int64_t bound) const {
  integers(name, array);
  this->shape(name, array, shape);
  if (array.dtype() == DType::int32 && bound - 1 > INT32_MAX) {
    fail(Name{name}, " can reach ", bound - 1, ", which does not fit int32; use int64");
  }
}

void Check::indices(std::string_view name, const ConstView& array,
                    std::span<const Segment> segments, std::string_view rows_name) const {
  if (!checks_indices()) return;
  const OnHost on_host(array, context_);
  const auto position = cpu::find_bad_index(on_host.view(), segments, context_);
  if (!position) return;
  const std::int64_t number = cpu::segment_at(segments, *position);
  const std::string cloud = segments.size() > 1 ? "cloud " + std::to_string(number) + " of " : "";
  fail<IndexError>(describe_element(name, on_host.view(), *position), ", but ", cloud,
                   Name{rows_name}, " has ", segments[number].rows.size(), " rows");
}

std::optional<std::vector<std::int64_t>> Check::read_counts(std::string_view name,
                                                            const ConstView& counts,
                                                            std::string_view array_name,
                                                            std::int64_t limit) const {
  const bool on_host = counts.device() == kHost;
  (on_host ? Check(operation_, counts, context_) : *this).integers(name, counts);
  rank(name, counts, {1}, "(B,)");
  if (!on_host && !checks_indices() && counts.size() > 0) return std::nullopt;
  const OnHost readable(counts, context_);
  std::vector<std::int64_t> result(counts.size());
  for (std::int64_t cloud = 0; cloud < counts.size(); ++cloud) {
    result[cloud] = integer_at(readable.view(), cloud);
    if (result[cloud] < 0 || result[cloud] > limit) {
      fail(Name{name}, " must be from 0 to the ", limit, " rows of ", Name{array_name}, ", but is ",
           result[cloud], " for cloud ", cloud);
    }
  }
  return result;
}

Clouds Check::stacked(std::string_view name, const ConstView& counts, std::string_view array_name,
                      std::int64_t row_count) const {
  Clouds clouds = {counts.size(), row_count, std::nullopt, &counts, {}};
  const auto sizes = read_counts(name, counts, array_name, row_count);
  if (!sizes) return clouds;
  clouds.rows.reserve(counts.size());
  const char* const hint = counts.size() == row_count && row_count > 1
                               ? "; if it has each row's cloud, as a batch vector does, pass its "
                                 "bincount"
                               : "";
  std::int64_t total = 0;
  for (const std::int64_t size : *sizes) {
    if (size > row_count - total) {
      fail(Name{name}, " adds up to ", static_cast<std::uint64_t>(total) + size, " by cloud ",
           clouds.rows.size(), ", but ", Name{array_name}, " has ", row_count, " rows", hint);
    }
    clouds.rows.push_back({total, total + size});
    total += size;
  }
  if (total != row_count) {
    fail(Name{name}, " adds up to ", total, ", but ", Name{array_name}, " has ", row_count, " rows",
         hint);
  }
  return clouds;
}

Clouds Check::padded(std::string_view name, const std::optional<ConstView>& counts,
                     std::string_view array_name, std::int64_t count, std::int64_t pitch) const {
  Clouds clouds = {count, count * pitch, pitch, counts ? &*counts : nullptr, {}};
  const auto lengths = counts ? read_counts(name, *counts, array_name, pitch)
                              : std::vector<std::int64_t>(count, pitch);
  if (counts) shape(name, *counts, std::array{count});
  if (!lengths) return clouds;
  clouds.rows.resize(count);
  for (std::int64_t cloud = 0; cloud < count; ++cloud) {
    clouds.rows[cloud] = {cloud * pitch, cloud * pitch + (*lengths)[cloud]};
  }
  return clouds;
}

std::vector<Segment> Check::segments(std::string_view entries_name, const Clouds& entries,
                                     std::string_view rows_name, const Clouds& rows) const {
  if (entries.count != rows.count) {
    fail(Name{entries_name}, " and ", Name{rows_name},
         " must have the same number of clouds, but have ", entries.count, " and ", rows.count);
  }
  std::vector<Segment> result(std::min(entries.rows.size(), rows.rows.size()));
  for (std::size_t cloud = 0; cloud < result.size(); ++cloud) {
    result[cloud] = {entries.rows[cloud], rows.rows[cloud]};
  }
  return result;
}

void Check::both_counts(std::string_view x_name, const std::optional<ConstView>& x,
                        std::string_view y_name, const std::optional<ConstView>& y) const {
  if (x.has_value() == y.has_value()) return;
  fail("stacked clouds need both ", Name{x_name}, " and ", Name{y_name}, ", but only ",
       Name{x ? x_name : y_name}, " is given");
}

void Check::cloud_size(const Clouds& clouds) const {
  if (clouds.row_count > kMaxCloudSize && clouds.largest() > kMaxCloudSize) {
    fail("a cloud may have ", kMaxCloudSize, " points, but one has ", clouds.largest());
  }
}

void Check::sortable(std::string_view name, std::int64_t count) const {
  if (on_gpu() && count > kMaxSorted) {
    fail("on a GPU there may be ", kMaxSorted, " ", name, ", but there are ", count);
  }
}

}  // namespace pointkit::ops
