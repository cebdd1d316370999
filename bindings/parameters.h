#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "arrays.h"
#include "interpreter.h"
#include "pointkit/pointkit.h"
#include "runtime.h"

// A binding names each value that its operator takes. At import a name is looked up in the
// operator's description and becomes a reader: a function from a Call to the value.
namespace pointkit::bindings {

namespace nb = nanobind;

/// The arguments and outputs of one call, in the order of the description.
struct Call {
  const nb::tuple& arguments;
  const nb::tuple& outputs;
  const Runtime& runtime;
};

/// The type that an operator's description must give a parameter which is read as a T.
template <class T>
constexpr const char* kDescribedAs = nullptr;
template <>
inline constexpr const char* kDescribedAs<bool> = "bool";
template <>
inline constexpr const char* kDescribedAs<std::optional<bool>> = "bool | None";
template <>
inline constexpr const char* kDescribedAs<double> = "float";
template <>
inline constexpr const char* kDescribedAs<std::int64_t> = "int";
template <>
inline constexpr const char* kDescribedAs<std::optional<std::int64_t>> = "int | None";
template <>
inline constexpr const char* kDescribedAs<Shape> = "list[int]";
template <>
inline constexpr const char* kDescribedAs<std::optional<Shape>> = "list[int] | None";
template <std::size_t Size>
constexpr const char* kDescribedAs<std::array<double, Size>> = "list[float]";
template <std::size_t Size>
constexpr const char* kDescribedAs<std::optional<std::array<double, Size>>> = "list[float] | None";

/// Reads a T from what the readers give, in the order of its members.
template <class T, class... Readers>
auto make(const Readers&... readers) {
  return [=](const Call& call) { return T{readers(call)...}; };
}

/// Makes readers. A name that the description lacks, or gives another type, is an ImportError.
class Parameters {
 public:
  /// @param linker a Linker of python/pointkit/_calls/linker.py
  explicit Parameters(nb::handle linker) : linker_(linker) {}

  [[nodiscard]] auto array(const char* name) const {
    return [at = place(name, "array")](const Call& call) { return to_view(call.arguments[at]); };
  }

  [[nodiscard]] auto optional_array(const char* name) const {
    return [at = place(name, "optional array")](const Call& call) {
      return to_optional_view(call.arguments[at]);
    };
  }

  template <class T>
  [[nodiscard]] auto get(const char* name) const {
    static_assert(kDescribedAs<T> != nullptr);
    return [at = place(name, kDescribedAs<T>)](const Call& call) {
      return nb::cast<T>(call.arguments[at]);
    };
  }

  /// A schema holds a choice as its place in the description's list, which is matched by name.
  template <class Enum>
  [[nodiscard]] auto choice(const char* name,
                            std::initializer_list<std::pair<const char*, Enum>> meanings) const {
    std::vector<Enum> table(meanings.size());
    for (const auto& [word, meaning] : meanings) {
      table.at(nb::cast<std::size_t>(linker_.attr("choice")(name, word, table.size()))) = meaning;
    }
    return [at = place(name, "choice"), table](const Call& call) {
      return table.at(nb::cast<std::size_t>(call.arguments[at]));
    };
  }

  [[nodiscard]] auto reduce() const {
    return choice<Reduce>(
        "reduce",
        {{"sum", Reduce::sum}, {"mean", Reduce::mean}, {"max", Reduce::max}, {"min", Reduce::min}});
  }

  [[nodiscard]] auto counts(const char* of_queries, const char* of_points) const {
    return make<CloudCounts>(optional_array(of_queries), optional_array(of_points));
  }

  [[nodiscard]] auto output(const char* name) const {
    return [at = nb::cast<int>(linker_.attr("output")(name))](const Call& call) {
      return to_view(call.outputs[at]);
    };
  }

  /// An output that the flag `wanted` can switch off.
  [[nodiscard]] auto output_if(const char* name, const char* wanted) const {
    return [read = output(name), is_wanted = get<bool>(wanted)](const Call& call) {
      return is_wanted(call) ? std::optional(read(call)) : std::nullopt;
    };
  }

  /// An output that the description leaves empty where it is not needed.
  [[nodiscard]] auto output_if_any(const char* name) const {
    return [read = output(name)](const Call& call) {
      View view = read(call);
      return view.size() > 0 ? std::optional(std::move(view)) : std::nullopt;
    };
  }

  /// For outputs whose sizes depend on the data. In their place a call brings a function that makes
  /// them. `Sizes` is a number, or a std::array of them, in the order of `names`.
  template <class Sizes = std::int64_t, class Reader>
  [[nodiscard]] auto allocate(std::initializer_list<const char*> names, Reader outputs) const {
    constexpr std::size_t kSizeBytes = sizeof(std::int64_t);
    linker_.attr("sizes")(std::vector(names), sizeof(Sizes) / kSizeBytes);
    return [outputs](const Call& call) {
      return Allocate<decltype(outputs(call)), Sizes>([&outputs, &call](Sizes sizes) {
        const WithGil gil;
        const auto made = nb::cast<nb::tuple>(call_back(call.outputs[0], nb::cast(sizes)));
        return outputs({call.arguments, made, call.runtime});
      });
    };
  }

  [[nodiscard]] static auto context() {
    return [](const Call& call) { return call.runtime.context(); };
  }

  [[nodiscard]] auto checking_context() const {
    return [check_indices = get<std::optional<bool>>("check_indices")](const Call& call) {
      Context context = call.runtime.context();
      context.check_indices = check_indices(call);
      return context;
    };
  }

  /// The function that Python calls: `operation`, without the GIL, on what the readers give.
  template <class Operation, class... Readers>
  [[nodiscard]] nb::object calling(Operation operation, const Readers&... readers) const {
    return kernel([=](const Call& call) { without_gil(operation, readers(call)...); });
  }

  /// The same for a body that needs the GIL for more than reading.
  [[nodiscard]] nb::object kernel(std::function<void(const Call&)> body) const;

 private:
  [[nodiscard]] int place(const char* name, const char* type) const {
    return nb::cast<int>(linker_.attr("argument")(name, type));
  }

  nb::handle linker_;
};

/// Adds `_core.bind_NAME(linker)`, which returns the kernel that `bind` makes.
void define(nb::module_& module, std::string_view name, nb::object (*bind)(const Parameters&));

/// For an operator with overloads, which has to be named inside a call.
#define POINTKIT_BY_NAME(operation) [](const auto&... arguments) { operation(arguments...); }

void define_boxes(nb::module_& module);
void define_conv(nb::module_& module);
void define_gather(nb::module_& module);
void define_pooling(nb::module_& module);
void define_search(nb::module_& module);
void define_voxels(nb::module_& module);

}  // namespace pointkit::bindings
