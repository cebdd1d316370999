#include "ops/search/simd/chamfer_grad.h"

#include <cstring>

#include "engines/index/cpu/search.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/search/backend.h"
#include "runtime/cpu/converted.h"

namespace pointkit::cpu {
namespace {

class RealSide {
 public:
  RealSide(const ChamferGradSide& side, DType dtype, Norm norm, const Context& context)
      : points_(side.points, dtype, context),
        grad_dist_(side.grad_dist, dtype, context),
        side_(side),
        norm_(norm) {}

  [[nodiscard]] simd::ChamferSide elements() const {
    return {points_.elements(),    source(side_.indices),
            grad_dist_.elements(), side_.points.size() / side_.points.extent(-1),
            side_.slots,           norm_};
  }

 private:
  Converted points_;
  Converted grad_dist_;
  const ChamferGradSide& side_;
  Norm norm_;
};

void write_gradient(const simd::ChamferSide& own, const simd::ChamferSide& other,
                    std::span<const Segment> own_to_other, const std::vector<Segment>& other_to_own,
                    const View& gradient, const Context& context) {
  const auto subtract = for_active_isa([]<Isa isa> { return &simd::subtract_chosen_terms<isa>; });
  const auto add_own = for_active_isa([]<Isa isa> { return &simd::add_own_terms<isa>; });
  const std::int64_t dims = gradient.extent(-1);
  const RoundSums round_sums(target(gradient), dims);
  const auto add = [&](const Share& share, const simd::Picks& picks, Target sums) {
    subtract(own, other, dims, share.rows.begin, picks, sums);
  };
  const auto finish = [&](const Share& share, Target sums) {
    const Range partners = own_to_other[segment_at(own_to_other, share.rows.begin)].rows;
    const bool rounds = gradient.dtype() != sums.dtype;
    add_own(own, other, dims, {share.rows, partners}, sums,
            rounds ? sums : target(gradient) + share.rows.begin * dims);
    if (rounds) round_sums({share.segment, share.rows, {0, dims}}, sums);
  };
  scatter_add({other.indices, with_slots(other_to_own, other.slots), simd::padded_dims(dims),
               own.points.dtype, false},
              context, add, finish);
  for_each_padding(own_to_other, own.row_count, [&](Range rows) {
    std::memset((target(gradient) + rows.begin * dims).data, 0,
                rows.size() * dims * size_of(gradient.dtype()));
  });
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void chamfer_distance_grad<Device::cpu>(const ChamferGradSide& x, const ChamferGradSide& y,
                                        const CloudPairs& pairs, DType distance_dtype,
                                        const Context& context) {
  const RealSide real_x(x, distance_dtype, pairs.selection.norm, context);
  const RealSide real_y(y, distance_dtype, pairs.selection.norm, context);
  const simd::ChamferSide of_x = real_x.elements();
  const simd::ChamferSide of_y = real_y.elements();
  if (x.grad_points) {
    write_gradient(of_x, of_y, pairs.x_to_y, pairs.y_to_x, *x.grad_points, context);
  }
  if (y.grad_points) {
    write_gradient(of_y, of_x, pairs.y_to_x, pairs.x_to_y, *y.grad_points, context);
  }
}

}  // namespace pointkit::backend
