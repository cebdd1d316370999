#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>
#include "arrays.h"
#include "interpreter.h"
#include "pointkit/pointkit.h"
#include "runtime.h"

namespace pointkit::bindings {

namespace nb = nanobind;

/// By keys that Python chooses, since PyTorch's dispatcher carries numbers but no objects. The GIL
/// guards it.
inline std::unordered_map<std::int64_t, Index>& built_indices() {
  static auto* indices = new std::unordered_map<std::int64_t, Index>;  // CUDA is gone at exit
  return *indices;
}

/// The arguments and outputs of one operator, in the order of its description in Python.
class Call {
 public:
  Call(const nb::tuple& arguments, const nb::tuple& outputs, nb::handle runtime)
      : arguments_(arguments), outputs_(outputs), runtime_(runtime) {}

  [[nodiscard]] View in(int at) const { return to_view(arguments_[at]); }
  [[nodiscard]] View out(int at) const { return to_view(outputs_[at]); }
  template <class T>
  [[nodiscard]] T get(int at) const {
    return nb::cast<T>(arguments_[at]);
  }

  /// An output that the argument at `wanted` can switch off.
  [[nodiscard]] std::optional<View> out_if(int at, int wanted) const {
    return get<bool>(wanted) ? std::optional(out(at)) : std::nullopt;
  }
  [[nodiscard]] std::optional<ConstView> in_if_given(int at) const {
    return to_optional_view(arguments_[at]);
  }
  [[nodiscard]] Norm norm(int at) const { return get<int>(at) == 1 ? Norm::l1 : Norm::l2; }
  [[nodiscard]] Ball ball(int at) const { return {get<double>(at), get<double>(at + 1)}; }
  /// Both counts, followed by channels_first.
  [[nodiscard]] GatherOptions gather_options(int at) const {
    return {get<bool>(at + 2), counts(at)};
  }

  /// For an operator whose rows depend on the data. In place of outputs it gets a function that
  /// makes them, and `arrange` gets a call that has them.
  template <class Outputs>
  [[nodiscard]] Allocate<Outputs> allocate(Outputs (*arrange)(const Call&)) const {
    return [this, arrange](std::int64_t rows) {
      const WithGil gil;
      const auto outputs = nb::cast<nb::tuple>(call_back(outputs_[0], rows));
      return arrange({arguments_, outputs, nb::int_(0)});
    };
  }
  [[nodiscard]] std::optional<View> out_if_any(int at) const {
    return out(at).size() > 0 ? std::optional(out(at)) : std::nullopt;
  }

  /// Calls `body(searched, counts)` for arguments that start with queries, points and both counts.
  /// The Index of the key at `at`, if it still lives, stands in for the points and their counts.
  template <class Body>
  void search(int at, const Body& body) const {
    const auto built = built_indices().find(get<std::int64_t>(at));
    if (built == built_indices().end()) return body(Searched(in(1)), counts(2));
    body(Searched(Index(built->second)), CloudCounts{in_if_given(2)});
  }

  [[nodiscard]] CloudCounts counts(int at) const { return {in_if_given(at), in_if_given(at + 1)}; }
  [[nodiscard]] ChamferLossOptions loss_options(int at) const {
    return {get<bool>(at), static_cast<Directions>(get<int>(at + 1)),
            static_cast<BatchReduction>(get<int>(at + 2))};
  }
  [[nodiscard]] Context context() const { return runtime_.context(); }
  [[nodiscard]] Context context(int check_indices) const {
    Context result = context();
    result.check_indices = get<std::optional<bool>>(check_indices);
    return result;
  }

 private:
  const nb::tuple& arguments_;
  const nb::tuple& outputs_;
  Runtime runtime_;
};

template <class Operation, class... Arguments>
void without_gil(Operation operation, const Arguments&... arguments) {
  const WithoutGil release;
  operation(arguments...);
}

/// The same for an operator with overloads, which has to be named inside a call.
#define POINTKIT_BY_NAME(operation) [](const auto&... arguments) { operation(arguments...); }

}  // namespace pointkit::bindings
