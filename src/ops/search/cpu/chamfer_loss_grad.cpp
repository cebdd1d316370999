#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "core/half.h"
#include "ops/search/backend.h"
#include "ops/search/chamfer_terms.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {
namespace {

// The derivative of the loss by each distance of one direction. Padding is left unwritten.
class Slopes {
 public:
  Slopes(const ConstView& distances, std::span<const Segment> pairs, const ConstView& grad_loss,
         const ChamferLossOptions& options, const Context& context)
      : memory_(context, distances.size() * size_of(distances.dtype())),
        view_(memory_.data(), distances.dtype(), distances.shape()) {
    const double divisor = loss_divisor(options, count_with_both_sides(pairs));
    const std::int64_t count = std::ssize(pairs);
    const std::int64_t grain = grain_for(distances.size() * 8 / larger(count, 1));
    visit_real(distances.dtype(), [&]<class T> {
      parallel_for(count, grain, thread_count(context), [&](Range range, int /*worker*/) {
        for (std::int64_t i = range.begin; i < range.end; ++i) {
          const Range rows = pairs[i].entries;
          const auto scale = static_cast<T>(grad_loss.data<T>()[grad_loss.rank() > 0 ? i : 0] /
                                            (divisor * static_cast<double>(rows.size())));
          std::transform(distances.data<T>() + rows.begin, distances.data<T>() + rows.end,
                         view_.mutable_data<T>() + rows.begin,
                         [&](T distance) { return loss_slope(scale, distance, options.squared); });
        }
      });
    });
  }

  [[nodiscard]] const View& view() const { return view_; }

 private:
  Scratch<std::byte> memory_;
  View view_;
};

// Such a point has no neighbour and so no term, but a gradient scaler must see it.
void mark_points_not_finite(const ConstView& distances, const View& gradient) {
  const std::int64_t dims = gradient.extent(-1);
  visit_real(distances.dtype(), [&]<class Real> {
    for (std::int64_t row = 0; row < distances.size(); ++row) {
      if (!std::isnan(distances.data<Real>()[row])) continue;
      visit_float(gradient.dtype(), [&]<class T> {
        std::fill_n(gradient.mutable_data<T>() + row * dims, dims, convert<T>(NAN));
      });
    }
  });
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void chamfer_loss_grad<Device::cpu>(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                                    const ChamferLossOptions& options,
                                    const ChamferMatches& matches, const ConstView& grad_loss,
                                    const std::optional<View>& grad_x,
                                    const std::optional<View>& grad_y, const Context& context) {
  const Slopes of_x(matches.dist1, pairs.x_to_y, grad_loss, options, context);
  const Slopes of_y(matches.dist2, pairs.y_to_x, grad_loss, options, context);
  chamfer_distance_grad<Device::cpu>({x, matches.idx1, of_x.view(), grad_x},
                                     {y, matches.idx2, of_y.view(), grad_y}, pairs,
                                     grad_loss.dtype(), context);
  if (grad_x) mark_points_not_finite(matches.dist1, *grad_x);
  if (grad_y) mark_points_not_finite(matches.dist2, *grad_y);
}

}  // namespace pointkit::backend
