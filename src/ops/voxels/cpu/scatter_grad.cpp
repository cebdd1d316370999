#include <cstring>

#include "checks/check.h"
#include "core/dispatch.h"
#include "core/reduce.h"
#include "ops/voxels/backend.h"
#include "pointkit/group_points.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {
namespace {

void give_to_winners(const ConstView& grad_y, const ConstView& idx, const ConstView& winners,
                     const View& grad_values, const Context& context) {
  const std::int64_t width = grad_values.size() / idx.size();
  const std::int64_t row_bytes = width * size_of(grad_y.dtype());
  parallel_for(idx.size(), grain_for(row_bytes), thread_count(context), [&](Range rows, int) {
    std::memset(grad_values.mutable_data<std::byte>() + rows.begin * row_bytes, 0,
                rows.size() * row_bytes);
  });
  const auto give = [&]<class Word, class Index, class Winner>(Range rows) {
    for (auto row = rows.begin; row < rows.end; ++row) {
      for (std::int64_t column = 0; column < width; ++column) {
        const std::int64_t entry = winners.data<Winner>()[row * width + column];
        // Only an entry's own row writes to it, whatever the winners say.
        if (!in_range(entry, idx.size()) || idx.data<Index>()[entry] != row) continue;
        grad_values.mutable_data<Word>()[entry * width + column] =
            grad_y.data<Word>()[row * width + column];
      }
    }
  };
  parallel_for(
      grad_y.extent(0), grain_for(width * kCacheLine), thread_count(context), [&](Range rows, int) {
        visit_width(grad_y.dtype(), [&]<class Word> {
          visit_index(idx.dtype(), [&]<class Index> {
            visit_index(winners.dtype(),
                        [&]<class Winner> { give.template operator()<Word, Index, Winner>(rows); });
          });
        });
      });
}

void divide_rows(const ConstView& grad_y, const ConstView& counts, void* shares,
                 const Context& context) {
  const std::int64_t width = grad_y.size() / counts.size();
  const std::int64_t grain = grain_for(width * size_of(grad_y.dtype()));
  visit_float(grad_y.dtype(), [&]<class T> {
    parallel_for(counts.size(), grain, thread_count(context), [&](Range rows, int) {
      for (auto row = rows.begin; row < rows.end; ++row) {
        const auto count = static_cast<Widened<T>>(larger(ops::integer_at(counts, row), 1));
        for (auto i = row * width; i < (row + 1) * width; ++i)
          static_cast<T*>(shares)[i] = convert<T>(convert<Widened<T>>(grad_y.data<T>()[i]) / count);
      }
    });
  });
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void scatter_grad<Device::cpu>(const ConstView& grad_y, const ConstView& idx,
                               const View& grad_values, const ScatterGradOptions& options,
                               const Context& context) {
  if (options.winners && is_extreme(options.reduce))
    return give_to_winners(grad_y, idx, *options.winners, grad_values, context);
  const DType dtype = grad_y.dtype();
  const bool averages = options.counts && options.reduce == Reduce::mean;
  const Scratch<std::byte> shares(context, averages ? grad_y.size() * size_of(dtype) : 0);
  if (averages) divide_rows(grad_y, *options.counts, shares.data(), context);
  const std::int64_t width = grad_values.size() / idx.size();
  Context unchecked = context;
  unchecked.check_indices = false;
  gather_points({averages ? shares.data() : grad_y.data(), dtype, {grad_y.extent(0), width}},
                {idx.data(), idx.dtype(), {idx.size()}},
                {grad_values.mutable_data(), dtype, {idx.size(), width}}, {}, unchecked);
}

}  // namespace pointkit::backend
