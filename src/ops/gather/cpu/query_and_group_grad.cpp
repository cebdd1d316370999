#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "core/half.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/gather/backend.h"
#include "ops/gather/cpu/gathering.h"
#include "ops/gather/cpu/stack_group_points.h"

namespace pointkit::cpu {
namespace {

/// The gradient of the offsets, with a row for each entry.
template <class Real, class T>
void read_offsets(const T* grad, const Groups& groups, std::int64_t slots, Real unit,
                  const CleanIndices& indices, Real* rows, const Context& context) {
  const std::int64_t dims = groups.first_channel;
  indices.for_each_run(slots * dims * sizeof(Real) * 4, context, [&](Segment part) {
    for (auto centre = part.entries.begin; centre < part.entries.end; ++centre) {
      const T* from = grad + groups.place(centre * slots, groups.size);
      Real* to = rows + centre * slots * dims;
      for (std::int64_t axis = 0; axis < dims; ++axis) {
        for (std::int64_t slot = 0; slot < slots; ++slot)
          to[slot * dims + axis] = convert<Real>(from[axis * groups.size + slot]) / unit;
      }
    }
  });
}

template <class Real, class T>
void add_for_queries(const ConstView& query, const Real* rows, const Gather& gather,
                     const CleanIndices& indices, T* out, const Context& context) {
  const std::int64_t dims = query.extent(-1);
  const std::int64_t slots = gather.slots;
  indices.for_each_run(slots * dims * sizeof(Real) * 4, context, [&](Segment part) {
    for (auto centre = part.entries.begin; centre < part.entries.end; ++centre) {
      for (std::int64_t axis = 0; axis < dims; ++axis) {
        Real sum = 0;
        for (auto entry = centre * slots; entry < (centre + 1) * slots; ++entry)
          sum -= indices.data()[entry] < 0 ? 0 : rows[entry * dims + axis];
        out[centre * dims + axis] = convert<T>(sum);
      }
    }
  });
  const auto is_finite = [](T value) { return std::isfinite(convert<Widened<T>>(value)); };
  for (const Range& cloud : gather.centres.rows) {
    for (auto centre = cloud.begin; centre < cloud.end; ++centre) {
      const T* point = query.data<T>() + centre * dims;
      if (!std::all_of(point, point + dims, is_finite))
        std::fill_n(out + centre * dims, dims, convert<T>(NAN));
    }
  }
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void query_and_group_grad<Device::cpu>(const ConstView& query, const ConstView& idx,
                                       const ConstView& grad_grouped, const Gather& gather,
                                       double unit, DType sum_dtype, const GroupedGradients& out,
                                       const Context& context) {
  const std::int64_t dims = query.extent(-1);
  const CleanIndices indices(idx, gather, context, true);
  const Groups groups = Groups::of(gather, dims);
  if (out.features) {
    const AsRows rows(*out.features, gather.channels_first, false, context);
    scatter_groups(source(grad_grouped), groups, source(indices.data()), indices.entries(),
                   rows.target(), context);
    rows.write_back();
  }
  if (!out.query && !out.points) return;
  visit_real(sum_dtype, [&]<class Real> {
    const Scratch<Real> rows(context, idx.size() * dims);
    visit_float(grad_grouped.dtype(), [&]<class T> {
      if (idx.size() == 0) return;
      read_offsets(grad_grouped.data<T>(), groups, gather.slots, static_cast<Real>(unit), indices,
                   rows.data(), context);
    });
    if (out.points) {
      scatter_add({source(indices.data()), indices.entries(), dims, sum_dtype}, context,
                  AddRows(source<Real>(rows.data()), dims), RoundSums(target(*out.points), dims));
    }
    if (!out.query) return;
    visit_float(query.dtype(), [&]<class T> {
      add_for_queries(query, rows.data(), gather, indices, out.query->mutable_data<T>(), context);
    });
  });
}

}  // namespace pointkit::backend
