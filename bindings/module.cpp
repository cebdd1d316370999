#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <exception>
#include <new>
#include <vector>

#include "arrays.h"
#include "call.h"
#include "cpu/isa.h"
#include "cpu/team.h"
#include "interpreter.h"
#include "pointkit/pointkit.h"

namespace pointkit::bindings {
namespace {

struct Binder {
  nb::module_& module;

  void operator()(const char* name, void (*run)(const Call&)) const {
    module.def(name, [=](const nb::tuple& arguments, const nb::tuple& outputs, nb::handle runtime) {
      try {
        run({arguments, outputs, runtime});
      } catch (const std::bad_alloc&) {
        PyErr_Format(PyExc_MemoryError, "%s: no room for its scratch memory", name);
        throw nb::python_error();
      } catch (const Interrupted&) {
        throw nb::python_error();  // the signal handler's
      }
    });
  }
};

void bind_core(Binder bind) {
  bind("adjacent_difference",
       [](const Call& c) { without_gil(adjacent_difference, c.in(0), c.out(0), c.context()); });
  bind("adaptive_max_pool3d", [](const Call& c) {
    without_gil(adaptive_max_pool3d, c.in(0), c.out(0), c.out(1), c.context());
  });
  bind("adaptive_max_pool3d_grad", [](const Call& c) {
    without_gil(adaptive_max_pool3d_grad, c.in(0), c.in(1), c.out(0), c.context(2));
  });
  bind("chamfer_distance", [](const Call& c) {
    c.search(7, [&](const Searched& points, const CloudCounts& counts) {
      without_gil(chamfer_distance, c.in(0), points, c.out(0), c.out(1), c.out(2), c.out(3),
                  c.norm(6), counts, c.context(4));
    });
  });
  bind("chamfer_distance_grad", [](const Call& c) {
    without_gil(chamfer_distance_grad, c.in(0), c.in(1), c.in(2), c.in(3), c.in(4), c.in(5),
                c.out_if(0, 9), c.out_if(1, 10), c.norm(11), c.counts(6), c.context(8));
  });
  bind("chamfer_loss", [](const Call& c) {
    c.search(8, [&](const Searched& points, const CloudCounts& counts) {
      without_gil(chamfer_loss, c.in(0), points, c.out(0), c.loss_options(4), counts, c.context(7));
    });
  });
  bind("chamfer_loss_and_matches", [](const Call& c) {
    c.search(8, [&](const Searched& points, const CloudCounts& counts) {
      without_gil(chamfer_loss_and_matches, c.in(0), points, c.out(0),
                  ChamferMatches{c.out(1), c.out(2), c.out(3), c.out(4)}, c.loss_options(4), counts,
                  c.context(7));
    });
  });
  bind("chamfer_loss_grad", [](const Call& c) {
    without_gil(chamfer_loss_grad, c.in(0), c.in(1),
                ChamferMatches{c.in(2), c.in(3), c.in(4), c.in(5)}, c.in(6), c.out_if(0, 13),
                c.out_if(1, 14), c.loss_options(9), c.counts(7), c.context(12));
  });
  bind("coalesce_sparse", [](const Call& c) {
    without_gil(coalesce_sparse, c.get<std::int64_t>(0), c.in(1), c.in(2), c.in(3), c.out(1),
                c.out(0), c.context(4));
  });
  bind("stack_group_points", [](const Call& c) {
    without_gil(stack_group_points, c.in(0), c.in(1), c.in(2), c.in(3), c.out(0), c.context(4));
  });
  bind("stack_group_points_grad", [](const Call& c) {
    without_gil(stack_group_points_grad, c.in(0), c.in(1), c.in(2), c.in(3), c.out(0),
                c.context(4));
  });
}

void bind_searches(Binder bind) {
  bind("knn", [](const Call& c) {
    c.search(4, [&](const Searched& points, const CloudCounts& counts) {
      without_gil(knn, c.in(0), points, c.out(0), c.out(1), c.norm(8), counts, c.context(5));
    });
  });
  bind("ball_query", [](const Call& c) {
    Ball ball = c.ball(8);
    ball.keeps_centre = c.get<bool>(11);
    c.search(4, [&](const Searched& points, const CloudCounts& counts) {
      without_gil(ball_query, c.in(0), points, c.out(0), c.out(1), ball,
                  static_cast<BallOrder>(c.get<int>(10)), counts, c.context(5));
    });
  });
  bind("knn_grad", [](const Call& c) {
    without_gil(knn_grad, c.in(0), c.in(1), c.in(4), c.in(5), c.out_if(0, 8), c.out_if(1, 9),
                c.norm(6), c.counts(2), c.context(7));
  });
  bind("farthest_point_sample", [](const Call& c) {
    using Numbers = std::vector<std::int64_t>;
    const SampleOptions options = {c.get<Numbers>(3), c.get<std::int64_t>(4), c.get<Numbers>(5),
                                   c.in_if_given(1)};
    without_gil(farthest_point_sample, c.in(0), c.out(0), options, c.context(6));
  });
  bind("Index", [](const Call& c) {
    std::optional<Index> index;
    without_gil([&](const auto&... arguments) { index.emplace(arguments...); }, c.in(0),
                c.in_if_given(1), c.context());
    built_indices().emplace(c.get<std::int64_t>(2),
                            std::move(*index));  // NOLINT(*-optional-access)
  });
  bind.module.def("drop_index", [](std::int64_t key) { built_indices().erase(key); });
}

void bind_gathers(Binder bind) {
  bind("gather_points", [](const Call& c) {
    without_gil(gather_points, c.in(0), c.in(1), c.out(0), c.gather_options(2), c.context(5));
  });
  bind("group_points", [](const Call& c) {
    without_gil(group_points, c.in(0), c.in(1), c.out(0), c.gather_options(2), c.context(5));
  });
  bind("group_points_grad", [](const Call& c) {
    without_gil(group_points_grad, c.in(0), c.in(1), c.out(0),
                c.get<std::optional<std::int64_t>>(7), c.gather_options(2), c.context(5));
  });
  bind("weighted_gather", [](const Call& c) {
    without_gil(weighted_gather, c.in(0), c.in(1), c.in(6), c.out(0), c.gather_options(2),
                c.context(5));
  });
  bind("weighted_gather_grad", [](const Call& c) {
    without_gil(weighted_gather_grad, c.in(0), c.in(1), c.in(6), c.in(7), c.out_if(0, 8),
                c.out_if(1, 9), c.gather_options(2), c.context(5));
  });
  bind("query_and_group", [](const Call& c) {
    without_gil(query_and_group, c.in(0), c.in(1), c.in_if_given(6), c.out(0), c.out(1), c.ball(7),
                c.get<bool>(10), c.gather_options(2), c.context(5));
  });
}

UniqueOutputs unique_outputs(const Call& c) { return {c.out(0), c.out(1), c.out(2), c.out(3)}; }

CoalesceOutputs coalesce_outputs(const Call& c) {
  return {c.out(1), c.out(0), c.out(2), c.out_if_any(3), c.out_if_any(4)};
}

VoxelizeOutputs voxelize_outputs(const Call& c) {
  return {c.out(1), c.out(0), c.out(2), c.out(3), c.out_if_any(4)};
}

HardVoxelizeOutputs hard_voxelize_outputs(const Call& c) { return {c.out(0), c.out(1), c.out(2)}; }

void bind_voxels(Binder bind) {
  bind("unique", [](const Call& c) {
    without_gil(POINTKIT_BY_NAME(unique), c.in(0), c.allocate(unique_outputs), c.context());
  });
  bind("unique_consecutive", [](const Call& c) {
    without_gil(POINTKIT_BY_NAME(unique_consecutive), c.in(0), c.allocate(unique_outputs),
                c.context());
  });
  bind("coalesce", [](const Call& c) {
    const CoalesceOptions options = {static_cast<Reduce>(c.get<int>(2)),
                                     c.get<std::optional<Shape>>(3)};
    without_gil(POINTKIT_BY_NAME(coalesce), c.in(0), c.in(1), c.allocate(coalesce_outputs), options,
                c.context());
  });
  bind("voxelize", [](const Call& c) {
    const VoxelizeOptions options = {c.get<std::optional<Bounds>>(3), c.in(6),
                                     static_cast<Reduce>(c.get<int>(7)), c.in_if_given(1)};
    without_gil(POINTKIT_BY_NAME(voxelize), c.in(0), c.get<VoxelSize>(2),
                c.allocate(voxelize_outputs), options, c.context(4));
  });
  bind("hard_voxelize", [](const Call& c) {
    const HardVoxelizeOptions options = {c.get<Bounds>(3), c.get<std::int64_t>(6),
                                         c.get<std::int64_t>(7), c.in_if_given(1)};
    without_gil(POINTKIT_BY_NAME(hard_voxelize), c.in(0), c.get<VoxelSize>(2),
                c.allocate(hard_voxelize_outputs), options, c.context(4));
  });
}

void bind_arrays(nb::module_& module) {
  module.def("are_ready", are_ready);
  module.def("cached_bytes", cached_bytes);
  nb::dict codes;
  for (int code = 0; code <= static_cast<int>(DType::float64); ++code) {
    codes[nb::cast(name_of(static_cast<DType>(code)))] = code;
  }
  module.attr("DTYPE_CODES") = codes;
}

void bind_settings(nb::module_& module) {
  module.attr("__version__") = POINTKIT_VERSION;
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("bound_cpus", cpu::bound_cpus);
  module.def("select_isa", cpu::select_isa);
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    nb::dict result;
    result["version"] = info.version;
    result["isa"] = info.isa;
    result["isas"] = info.isas;
    result["threads"] = info.threads;
    result["cuda"] = info.cuda;
    result["cuda_version"] = info.cuda_version;
    result["cuda_architectures"] = info.cuda_architectures;
    result["no_cuda_reason"] = info.no_cuda_reason;
    return result;
  });
}

// nanobind maps the other errors by their standard base classes.
void translate_type_error(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const TypeError& type_error) {
    PyErr_SetString(PyExc_TypeError, type_error.what());
  }
}

}  // namespace
}  // namespace pointkit::bindings

NB_MODULE(_core, module) {
  nanobind::set_leak_warnings(false);  // a daemon thread still holds its function at exit
  nanobind::module_::import_("atexit").attr("register")(
      nanobind::cpp_function(pointkit::bindings::park_threads_at_shutdown));
  nanobind::register_exception_translator(pointkit::bindings::translate_type_error);
  pointkit::bindings::bind_core({module});
  pointkit::bindings::bind_searches({module});
  pointkit::bindings::bind_gathers({module});
  pointkit::bindings::bind_voxels({module});
  pointkit::bindings::bind_arrays(module);
  pointkit::bindings::bind_settings(module);
}
