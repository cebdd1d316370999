#include "registry/describe.h"

#include <algorithm>
#include <string>
#include <utility>

#include "pointkit/absolute.h"
#include "pointkit/error.h"

namespace pointkit::registry {

/// From cmake/Parts.cmake. Calling it keeps every family, and so its registrations, in the link.
void link_families();

namespace {

std::vector<Description>& registered() {
  // Never destroyed, since a daemon thread may be inside a call at exit.
  static auto* descriptions = new std::vector<Description>;
  return *descriptions;
}

}  // namespace

Registration::Registration(Description description) {
  if (description.public_name.empty()) description.public_name = description.name;
  const auto place =
      std::ranges::lower_bound(registered(), description.name, {}, &Description::name);
  registered().insert(place, std::move(description));
}

std::span<const Description> operators() {
  link_families();
  return registered();
}

const Description& find(std::string_view name) {
  const auto found = std::ranges::find(operators(), name, &Description::name);
  if (found == operators().end())
    throw ValueError("find: there is no operator " + std::string(name));
  return *found;
}

Layout like(const Arguments& given, std::string_view name) {
  return {given.shape(name), given.dtype(name)};
}

Layout like_if(const Arguments& given, std::string_view name, std::string_view wanted) {
  return only_if(given.flag(wanted), like(given, name));
}

Layout only_if(bool is_needed, Layout layout) {
  if (!is_needed) layout.shape = Size(0);
  return layout;
}

DType real_dtype(const Arguments& given, std::string_view a, std::string_view b) {
  const bool is_wide = given.dtype(a) == DType::float64 || given.dtype(b) == DType::float64;
  return is_wide ? DType::float64 : DType::float32;
}

void apply_absolute(const Call& call, const std::optional<ConstView>& idx_counts,
                    std::string_view stack, std::string_view stack_counts) {
  if (!call.flag("absolute") || !idx_counts || !call.has(stack_counts) ||
      call.array(stack).rank() != 2)
    return;
  make_absolute(call.output("idx"), *idx_counts, call.array(stack_counts),
                call.array(stack).extent(0), call.context());
}

}  // namespace pointkit::registry
