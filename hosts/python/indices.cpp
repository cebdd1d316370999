#include "indices.h"

#include <unordered_map>

#include "arrays.h"
#include "errors.h"
#include "interpreter.h"

namespace nb = nanobind;

namespace pointkit::python {
namespace {

struct Built {
  Index index;
  std::shared_ptr<TensorMemory> device_memory;
};

std::unordered_map<std::int64_t, Built>& built_indices() {
  static auto* indices = new std::unordered_map<std::int64_t, Built>;  // CUDA is gone at exit
  return *indices;
}

void build_index(nb::handle points, nb::handle counts, std::int64_t key, nb::handle where) {
  const Runtime runtime(where);
  const View cloud = to_view(points);
  const auto sizes = counts.is_none() ? std::nullopt : std::optional<ConstView>(to_view(counts));
  const auto memory = runtime.lasting_memory();
  std::optional<Built> built;
  run_without_gil("Index",
                  [&] { built = Built{Index(cloud, sizes, runtime.context(), memory), memory}; });
  if (built) built_indices().emplace(key, std::move(*built));
}

}  // namespace

std::optional<Index> find_index(std::int64_t key, const Runtime& runtime) {
  const auto built = built_indices().find(key);
  if (built == built_indices().end()) return std::nullopt;
  const Built found = built->second;  // Python may run, and change the map
  if (found.device_memory) runtime.use(*found.device_memory);
  return found.index;
}

void define_indices(nb::module_& module) {
  module.def("build_index", build_index, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("drop_index", [](std::int64_t key) { built_indices().extract(key); });
}

}  // namespace pointkit::python
