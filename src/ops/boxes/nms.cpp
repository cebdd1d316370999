#include <array>

#include "checks/entries.h"
#include "ops/boxes/checks.h"
#include "registry/describe.h"

namespace pointkit {

std::int64_t nms(const ConstView& boxes, const ConstView& scores, double threshold,
                 const Allocate<View>& idx, const NmsOptions& options, const Context& context) {
  const ops::Check check("nms", boxes, context);
  const Boxes checked = ops::checked_boxes(check, "boxes", boxes, options.bev);
  check.rank("boxes", boxes, {2}, "(N, 7) or (N, 5) (several clouds go by labels)");
  const std::array count = {checked.count()};
  ops::check_entry_count(check, "boxes", count[0]);
  check.floats("scores", scores);
  check.shape("scores", scores, count);
  if (options.labels) {
    check.integers("labels", *options.labels);
    check.shape("labels", *options.labels, count);
  }
  if (!(threshold >= 0)) check.fail("`threshold` must be 0 or more, but is ", threshold);
  const std::int64_t max_kept = smaller(options.max_kept.value_or(count[0]), count[0]);
  if (max_kept < 0) check.fail("`max_kept` must not be negative, but is ", max_kept);
  const auto room = [&](std::int64_t kept) { return check.index_room("idx", idx(kept), {kept}); };
  if (max_kept == 0) return room(0).size();
  const Suppression job = {checked,
                           scores,
                           options.labels,
                           max_kept,
                           geometry::min(threshold, 1),
                           boxes.dtype() != DType::float64};
  return on_device_of(boxes, [&]<Device D> { return backend::nms<D>(job, room, context); });
}

std::int64_t nms(const ConstView& boxes, const ConstView& scores, double threshold, const View& idx,
                 const NmsOptions& options, const Context& context) {
  return nms(boxes, scores, threshold, ops::given(idx), options, context);
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

View kept(const Call& c) { return c.output("idx"); }

const Registration kNms({
    "nms",
    {array("boxes"), array("scores"), indices("labels").or_none(), number("threshold"), flag("bev"),
     integer("max_kept").or_none(), kIndexDtype},
    {"idx"},
    [](const Arguments& a) { return Layouts{{a.rows(), a.dtype("index_dtype")}}; },
    [](Call& c) {
      nms(c.array("boxes"), c.array("scores"), c.number("threshold"), allocating(c, kept),
          {c.optional_array("labels"), c.flag("bev"), c.optional_integer("max_kept")}, c.context());
    },
    Rows::found,
});

}  // namespace
}  // namespace pointkit::registry
