#include "operators.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <utility>

#include "arrays.h"
#include "errors.h"
#include "indices.h"
#include "pointkit/registry.h"

namespace nb = nanobind;

namespace pointkit::python {
namespace {

using registry::Argument, registry::Description, registry::Kind, registry::Parameter,
    registry::Size;

/// Sizes as Python has them: ints, or objects with their arithmetic, such as PyTorch's SymInt.
class PythonSizes final : public registry::Symbols {
 public:
  Size from(nb::handle size) {
    if (PyLong_Check(size.ptr()) != 0) return nb::cast<std::int64_t>(size);
    symbols_.push_back(nb::borrow(size));
    return {*this, std::ssize(symbols_) - 1};
  }

  registry::Axes from_each(nb::handle sizes) {
    registry::Axes axes;
    for (const nb::handle size : sizes) axes.push_back(from(size));
    return axes;
  }

  [[nodiscard]] nb::object to(Size size) const {
    return size.is_symbol() ? symbols_[size.raw()] : nb::int_(size.raw());
  }

  /// Pairs of a shape and a DType.
  [[nodiscard]] nb::list to(const registry::Layouts& layouts) const {
    nb::list pairs;
    for (const auto& [axes, dtype] : layouts) {
      nb::list shape;
      for (const Size size : axes) shape.append(to(size));
      pairs.append(nb::make_tuple(shape, static_cast<int>(dtype)));
    }
    return pairs;
  }

  Size combine(Operation operation, Size a, Size b) override {
    if (operation == Operation::max) return from(nb::builtins()["max"](to(a), to(b)));
    if (operation == Operation::multiply) return from(to(a) * to(b));
    return from(operation == Operation::add ? to(a) + to(b) : to(a) - to(b));
  }

  std::int64_t value_of(Size symbol) override {
    return nb::cast<std::int64_t>(nb::int_(to(symbol)));
  }

 private:
  std::vector<nb::object> symbols_;
};

/// An array is a pair of its shape and DType, unless the call has data. Then it is what to_view()
/// takes, and a fifth item says whether its channels are last.
Argument to_argument(const Parameter& parameter, nb::handle value, PythonSizes& sizes,
                     bool has_data) {
  if (value.is_none()) return {.is_none = true};
  if (parameter.is_array()) {
    if (has_data) {
      Argument array = Argument::of(to_view(value));
      if (nb::isinstance<nb::tuple>(value) && nb::len(value) > 4 && nb::cast<bool>(value[4]))
        array.format = MemoryFormat::channels_last;
      return array;
    }
    return {.sizes = sizes.from_each(value[0]),
            .dtype = static_cast<DType>(nb::cast<int>(value[1]))};
  }
  switch (parameter.kind) {
    case Kind::flag:
      return {.sizes = Size(static_cast<bool>(nb::bool_(value)) ? 1 : 0)};
    case Kind::integers:
      return {.sizes = sizes.from_each(value)};
    case Kind::number:  // no layout depends on a number, which may be a symbol too
      return {.numbers = {has_data ? nb::cast<double>(value) : 0}};
    case Kind::numbers:
      return {.numbers = has_data ? nb::cast<std::vector<double>>(value) : std::vector<double>()};
    case Kind::dtype:
      return {.dtype = dtype_named(nb::cast<std::string_view>(value))};
    default:
      return {.sizes = sizes.from(value)};
  }
}

std::vector<Argument> to_arguments(const Description& description, const nb::tuple& values,
                                   PythonSizes& sizes, bool has_data) {
  std::vector<Argument> arguments;
  arguments.reserve(description.parameters.size());
  for (const nb::handle value : values)
    arguments.push_back(
        to_argument(description.parameters.at(arguments.size()), value, sizes, has_data));
  return arguments;
}

nb::list layouts(const Description& description, const nb::tuple& values, nb::handle rows) {
  PythonSizes sizes;
  const registry::Arguments arguments(description, to_arguments(description, values, sizes, false),
                                      sizes.from(rows));
  return sizes.to(arguments.layouts());
}

/// `allocate` takes layouts, and gives a pair: the outputs, and what to_view() takes for each.
nb::object run(const Description& description, const nb::tuple& values, nb::handle allocate,
               nb::handle where) {
  const Runtime runtime(where);
  PythonSizes sizes;
  std::vector<Argument> arguments = to_arguments(description, values, sizes, true);
  std::optional<Index> index;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (description.parameters[i].kind != Kind::index_key) continue;
    index = find_index(nb::cast<std::int64_t>(values[i]), runtime);
    arguments[i].index = index ? &*index : nullptr;
  }
  nb::object made;
  const auto make_outputs = [&](const registry::Layouts& wanted) {
    const WithGil gil;
    made = call_back(allocate, sizes.to(wanted));
    std::vector<View> views;
    for (const nb::handle output : made[1]) views.push_back(to_view(output));
    return views;
  };
  registry::Call call(description, std::move(arguments), make_outputs, runtime.context());
  run_without_gil(description.public_name, [&] { call.run(); });
  return made[0];
}

bool are_ready(const Description& description, const nb::tuple& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Parameter& parameter = description.parameters.at(i);
    if (parameter.is_array() && !(parameter.is_optional && values[i].is_none()) &&
        !is_ready(values[i]))
      return false;
  }
  return true;
}

nb::list parameters(const Description& description) {
  constexpr std::array kKinds = {"array",  "indices", "counts", "flag",  "integer",  "integers",
                                 "number", "numbers", "choice", "dtype", "index_key"};
  nb::list all;
  for (const auto& [name, kind, words, is_optional, default_value, takes_channels_last] :
       description.parameters)
    all.append(nb::make_tuple(name, kKinds.at(static_cast<int>(kind)), words, is_optional,
                              default_value, takes_channels_last));
  return all;
}

}  // namespace

void define_operators(nb::module_& module) {
  nb::class_<Description>(module, "Kernel")
      .def_ro("public_name", &Description::public_name)
      .def_prop_ro("parameters", parameters)
      .def_ro("outputs", &Description::outputs)
      .def_prop_ro("finds_rows",
                   [](const Description& d) { return d.rows == registry::Rows::found; })
      .def("layouts", layouts)
      .def("are_ready", are_ready)
      .def("run", run);
  nb::dict kernels;
  for (const Description& description : registry::operators())
    kernels[nb::cast(description.name)] = nb::cast(&description, nb::rv_policy::reference);
  module.attr("KERNELS") = kernels;
}

}  // namespace pointkit::python
