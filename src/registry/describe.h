#pragma once

#include <string_view>

#include "pointkit/allocate.h"
#include "pointkit/registry.h"

// The words in which the operators describe themselves.
namespace pointkit::registry {

/// Adds an operator to the list, before main() starts.
struct Registration {
  explicit Registration(Description description);
};

constexpr Parameter array(std::string_view name) { return {name, Kind::array}; }
constexpr Parameter indices(std::string_view name) { return {name, Kind::indices}; }
constexpr Parameter counts(std::string_view name) { return {name, Kind::counts}; }
constexpr Parameter flag(std::string_view name) { return {name, Kind::flag}; }
constexpr Parameter integer(std::string_view name) { return {name, Kind::integer}; }
constexpr Parameter integers(std::string_view name) { return {name, Kind::integers}; }
constexpr Parameter number(std::string_view name) { return {name, Kind::number}; }
constexpr Parameter numbers(std::string_view name) { return {name, Kind::numbers}; }
/// Stored programs hold a word's place, so new words go last.
constexpr Parameter choice(std::string_view name, std::string_view words) {
  return {name, Kind::choice, words};
}
constexpr Parameter dtype(std::string_view name, std::string_view words) {
  return {name, Kind::dtype, words};
}

constexpr Parameter kQueryCounts = counts("query_counts").or_none();
constexpr Parameter kPointCounts = counts("point_counts").or_none();
constexpr Parameter kCheckIndices = flag("check_indices").or_none();
constexpr Parameter kIndexDtype = dtype("index_dtype", "int32 int64");
constexpr Parameter kIndexKey = {"index_key", Kind::index_key};
constexpr Parameter kReduce = choice("reduce", "sum mean max min");
constexpr Parameter kAbsolute = flag("absolute").with_default();

/// That of an array.
Layout like(const Arguments& given, std::string_view name);
/// The same, but empty unless the flag `wanted` is set.
Layout like_if(const Arguments& given, std::string_view name, std::string_view wanted);
/// An output that the call does not need has the shape (0,).
Layout only_if(bool is_needed, Layout layout);
/// float64 if either array is, and else float32.
DType real_dtype(const Arguments& given, std::string_view a, std::string_view b);

/// For an operator that finds its rows.
template <class Outputs>
Allocate<Outputs> allocating(Call& call, Outputs (*outputs)(const Call&)) {
  return [&call, outputs](std::int64_t rows) {
    call.allocate(rows);
    return outputs(call);
  };
}

/// If the flag `absolute` is set and `stack` is stacked clouds, makes the output `idx` count from
/// that array's first row.
void apply_absolute(const Call& call, const std::optional<ConstView>& idx_counts,
                    std::string_view stack, std::string_view stack_counts);

}  // namespace pointkit::registry
