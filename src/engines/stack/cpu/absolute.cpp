#include "core/dispatch.h"
#include "engines/stack/backend.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::backend {

template <>
void make_absolute<Device::cpu>(const View& idx, const Clouds& from, const Clouds& to,
                                const Context& context) {
  std::vector<Segment> clouds(from.count);
  for (std::int64_t cloud = 0; cloud < from.count; ++cloud)
    clouds[cloud] = {from.rows[cloud], to.rows[cloud]};
  clouds = with_slots(std::move(clouds), idx.size() / from.row_count);
  visit_index(idx.dtype(), [&]<class Index> {
    const auto shift = [values = idx.mutable_data<Index>()](Segment part) {
      const auto first = static_cast<Index>(part.rows.begin);
      for (auto i = part.entries.begin; i < part.entries.end; ++i)
        values[i] += values[i] < 0 ? 0 : first;
    };
    cpu::parallel_for(
        idx.size(), cpu::grain_for(sizeof(Index)), cpu::thread_count(context),
        [&](Range entries, int /*worker*/) { cpu::for_each_overlap(clouds, entries, shift); });
  });
}

}  // namespace pointkit::backend
