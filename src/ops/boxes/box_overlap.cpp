#include <algorithm>

#include "checks/clouds.h"
#include "checks/entries.h"
#include "ops/boxes/checks.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

using geometry::Measure;

BoxPairs checked_box_pairs(const ops::Check& check, const ConstView& a, const ConstView& b,
                           Measure what, const OverlapOptions& options) {
  const BoxPairs pairs = {ops::checked_boxes(check, "a", a, options.bev),
                          ops::checked_boxes(check, "b", b, options.bev), what};
  const auto require = [&](bool holds, std::string_view demand) {
    if (holds) return;
    check.fail("`a` and `b` must ", demand, ", but have shapes ", to_string(a.shape()), " and ",
               to_string(b.shape()));
  };
  require(pairs.a.format.is_flat == pairs.b.format.is_flat,
          "both have 7 columns or both 5, unless bev is set");
  if (options.paired) {
    require(std::ranges::equal(ops::per_point(a), ops::per_point(b)),
            "have equally many boxes to be paired");
  } else {
    require(a.rank() >= 2 && a.rank() == b.rank() &&
                std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin()),
            "be (..., N, 7) and (..., M, 7) with the same leading axes");
    ops::check_entry_count(check, "boxes in b", b.extent(-2));
  }
  return pairs;
}

void run_measure(std::string_view name, Measure what, const ConstView& a, const ConstView& b,
                 const View& out, const OverlapOptions& options, const Context& context) {
  const ops::Check check(name, a, context);
  const BoxPairs pairs = checked_box_pairs(check, a, b, what, options);
  check.output("the result", out, distance_dtype(a, b),
               options.paired ? ops::per_point(a, {}) : ops::per_point(a, {b.extent(-2)}));
  if (out.size() == 0) return;
  on_device_of(a, [&]<Device D> {
    if (options.paired) return backend::measure_pairs<D>(pairs, out, context);
    backend::measure_all_pairs<D>(pairs, out, context);
  });
}

void run_measure_grad(std::string_view name, Measure what, const ConstView& a, const ConstView& b,
                      const ConstView& grad, const View& grad_a, const View& grad_b, bool bev,
                      const Context& context) {
  const ops::Check check(name, a, context);
  const BoxPairs pairs = checked_box_pairs(check, a, b, what, {true, bev});
  const char* grad_name = what == Measure::iou ? "grad_iou" : "grad_overlap";
  check.floats(grad_name, grad);
  check.shape(grad_name, grad, ops::per_point(a));
  check.output("grad_a", grad_a, a.dtype(), a.shape());
  check.output("grad_b", grad_b, b.dtype(), b.shape());
  if (grad.size() == 0) return;
  on_device_of(
      a, [&]<Device D> { backend::measure_pairs_grad<D>(pairs, grad, grad_a, grad_b, context); });
}

}  // namespace

void box_overlap(const ConstView& a, const ConstView& b, const View& overlap,
                 const OverlapOptions& options, const Context& context) {
  run_measure("box_overlap", Measure::overlap, a, b, overlap, options, context);
}

void box_iou(const ConstView& a, const ConstView& b, const View& iou, const OverlapOptions& options,
             const Context& context) {
  run_measure("box_iou", Measure::iou, a, b, iou, options, context);
}

void box_overlap_grad(const ConstView& a, const ConstView& b, const ConstView& grad_overlap,
                      const View& grad_a, const View& grad_b, bool bev, const Context& context) {
  run_measure_grad("box_overlap_grad", Measure::overlap, a, b, grad_overlap, grad_a, grad_b, bev,
                   context);
}

void box_iou_grad(const ConstView& a, const ConstView& b, const ConstView& grad_iou,
                  const View& grad_a, const View& grad_b, bool bev, const Context& context) {
  run_measure_grad("box_iou_grad", Measure::iou, a, b, grad_iou, grad_a, grad_b, bev, context);
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

template <auto Measure>
Description measure(std::string_view name) {
  return {
      name,
      {array("a"), array("b"), flag("paired"), flag("bev")},
      {"result"},
      [](const Arguments& a) {
        return Layouts{{{a.shape("a").first(-1), a.flag("paired") ? Axes() : a.shape("b").at(-2)},
                        real_dtype(a, "a", "b")}};
      },
      [](Call& c) {
        Measure(c.array("a"), c.array("b"), c.output("result"), {c.flag("paired"), c.flag("bev")},
                c.context());
      },
  };
}

template <auto Gradient>
Description measure_grad(std::string_view name) {
  return {
      name,
      {array("a"), array("b"), array("grad"), flag("bev")},
      {"grad_a", "grad_b"},
      [](const Arguments& a) { return Layouts{like(a, "a"), like(a, "b")}; },
      [](Call& c) {
        Gradient(c.array("a"), c.array("b"), c.array("grad"), c.output("grad_a"),
                 c.output("grad_b"), c.flag("bev"), c.context());
      },
  };
}

const Registration kBoxOverlap(measure<box_overlap>("box_overlap"));
const Registration kBoxIou(measure<box_iou>("box_iou"));
const Registration kBoxOverlapGrad(measure_grad<box_overlap_grad>("box_overlap_grad"));
const Registration kBoxIouGrad(measure_grad<box_iou_grad>("box_iou_grad"));

}  // namespace
}  // namespace pointkit::registry
