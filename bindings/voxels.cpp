#include "parameters.h"

namespace pointkit::bindings {
namespace {

auto unique_outputs(const Parameters& p) {
  return p.allocate({"rows"}, make<UniqueOutputs>(p.output("values"), p.output("inverse"),
                                                  p.output("counts"), p.output("first")));
}

}  // namespace

void define_voxels(nb::module_& module) {
  define(module, "adjacent_difference", [](const Parameters& p) {
    return p.calling(adjacent_difference, p.array("x"), p.output("flags"), Parameters::context());
  });
  define(module, "coalesce_sparse", [](const Parameters& p) {
    return p.calling(coalesce_sparse, p.get<std::int64_t>("unique_len"), p.array("unique_indices"),
                     p.array("indices"), p.array("values"), p.output("new_indices"),
                     p.output("new_values"), p.checking_context());
  });
  define(module, "scatter", [](const Parameters& p) {
    return p.calling(
        scatter, p.array("values"), p.array("idx"),
        make<ScatterOutputs>(p.output("y"), p.output_if_any("winners"), p.output_if_any("sizes")),
        make<ScatterOptions>(p.reduce(), p.get<bool>("is_sorted")), p.checking_context());
  });
  define(module, "scatter_grad", [](const Parameters& p) {
    return p.calling(scatter_grad, p.array("grad_y"), p.array("idx"), p.output("grad_values"),
                     make<ScatterGradOptions>(p.reduce(), p.optional_array("winners"),
                                              p.optional_array("sizes")),
                     p.checking_context());
  });
  define(module, "unique", [](const Parameters& p) {
    return p.calling(POINTKIT_BY_NAME(unique), p.array("x"), unique_outputs(p),
                     Parameters::context());
  });
  define(module, "unique_consecutive", [](const Parameters& p) {
    return p.calling(POINTKIT_BY_NAME(unique_consecutive), p.array("x"), unique_outputs(p),
                     Parameters::context());
  });
  define(module, "coalesce", [](const Parameters& p) {
    return p.calling(
        POINTKIT_BY_NAME(coalesce), p.array("indices"), p.array("values"),
        p.allocate({"rows"}, make<CoalesceOutputs>(p.output("new_indices"), p.output("new_values"),
                                                   p.output("inverse"), p.output_if_any("sizes"),
                                                   p.output_if_any("winners"))),
        make<CoalesceOptions>(p.reduce(), p.get<std::optional<Shape>>("extents")),
        Parameters::context());
  });
  define(module, "voxelize", [](const Parameters& p) {
    return p.calling(
        POINTKIT_BY_NAME(voxelize), p.array("points"), p.get<VoxelSize>("voxel_size"),
        p.allocate({"rows"}, make<VoxelizeOutputs>(p.output("coords"), p.output("new_features"),
                                                   p.output("inverse"), p.output("sizes"),
                                                   p.output_if_any("winners"))),
        make<VoxelizeOptions>(p.get<std::optional<Bounds>>("bounds"), p.array("features"),
                              p.reduce(), p.optional_array("counts")),
        p.checking_context());
  });
  define(module, "voxel_cells", [](const Parameters& p) {
    return p.calling(voxel_cells, p.array("points"), p.get<VoxelSize>("voxel_size"),
                     p.get<Bounds>("bounds"), p.output("cells"), p.get<bool>("zyx"),
                     Parameters::context());
  });
  define(module, "voxel_query", [](const Parameters& p) {
    return p.calling(voxel_query, p.array("query"), p.array("points"), p.array("cells"),
                     p.array("grid"), p.output("idx"),
                     make<VoxelWindow>(p.get<Shape>("reach"), p.get<double>("radius")),
                     p.checking_context());
  });
  define(module, "hard_voxelize", [](const Parameters& p) {
    return p.calling(
        POINTKIT_BY_NAME(hard_voxelize), p.array("points"), p.get<VoxelSize>("voxel_size"),
        p.allocate({"rows"}, make<HardVoxelizeOutputs>(p.output("voxels"), p.output("coords"),
                                                       p.output("num_points"))),
        make<HardVoxelizeOptions>(p.get<Bounds>("bounds"), p.get<std::int64_t>("max_points"),
                                  p.get<std::int64_t>("max_voxels"), p.optional_array("counts")),
        p.checking_context());
  });
}

}  // namespace pointkit::bindings
