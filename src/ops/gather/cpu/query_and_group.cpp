#include "core/dispatch.h"
#include "core/half.h"
#include "engines/index/cpu/search.h"
#include "ops/gather/backend.h"
#include "ops/gather/cpu/gathering.h"
#include "ops/gather/cpu/stack_group_points.h"
#include "runtime/cpu/converted.h"

namespace pointkit::cpu {
namespace {

// Into all channels of `groups` before its first.
template <class Real, class T>
void write_offsets(const Real* query, const Real* points, const CleanIndices& indices,
                   std::int64_t slots, Real unit, const Groups& groups, T* out,
                   const Context& context) {
  const std::int64_t dims = groups.first_channel;
  indices.for_each_run(slots * dims * sizeof(Real) * 4, context, [&](Segment part) {
    for (auto centre = part.entries.begin; centre < part.entries.end; ++centre) {
      const std::int32_t* hits = indices.data() + centre * slots;
      for (std::int64_t axis = 0; axis < dims; ++axis) {
        T* to = out + groups.place(centre * slots, groups.size) + axis * groups.size;
        if (hits[0] < 0) {
          std::fill_n(to, slots, T{});
          continue;
        }
        const Real* from = points + part.rows.begin * dims + axis;
        const Real middle = query[centre * dims + axis];
        for (std::int64_t slot = 0; slot < slots; ++slot)
          to[slot] = convert<T>((from[hits[slot] * dims] - middle) / unit);
      }
    }
  });
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void query_and_group<Device::cpu>(const ConstView& query, const ConstView& points,
                                  const std::optional<ConstView>& features, const CloudPairs& pairs,
                                  const Gather& gather, double unit, const View& grouped,
                                  const View& idx, const Context& context) {
  const DType dtype = distance_dtype(query, points);
  {
    const Scratch<std::byte> distances(context, idx.size() * size_of(dtype));
    search<Device::cpu>(query, points, pairs, {View(distances.data(), dtype, idx.shape()), idx},
                        std::nullopt, context);
  }
  const CleanIndices indices(idx, gather, context, true);
  const Groups groups = Groups::of(gather, pairs.dims);

  // Short groups are streamed out whole, so their offsets are made first, by themselves.
  const bool is_staged = !gather.channels_first && gather.channels > 0;
  const Scratch<std::byte> staged(
      context, is_staged ? idx.size() * pairs.dims * size_of(grouped.dtype()) : 0);
  const Target offsets = is_staged ? Target{staged.data(), grouped.dtype()} : target(grouped);
  const Converted real_query(query, dtype, context);
  const Converted real_points(points, dtype, context);
  visit_real(dtype, [&]<class Real> {
    visit_float(grouped.dtype(), [&]<class T> {
      write_offsets(real_query.elements().as<Real>(), real_points.elements().as<Real>(), indices,
                    gather.slots, static_cast<Real>(unit),
                    is_staged ? Groups{groups.count, pairs.dims, groups.size, pairs.dims} : groups,
                    offsets.as<T>(), context);
    });
  });
  if (!features || gather.channels == 0) return;
  if (is_staged) {
    return gather_groups(*features, view(indices.data(), idx.shape()), indices.entries(),
                         View(grouped.mutable_data(), grouped.dtype(),
                              {groups.count, groups.all_channels, groups.size}),
                         context, {offsets.data, offsets.dtype});
  }
  const AsRows rows(*features, true, true, context);
  gather_planes(rows.source(), features->extent(2), indices.data(), groups, target(grouped),
                context);
}

}  // namespace pointkit::backend
