#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "ops/voxels/backend.h"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/launch.cuh"

namespace pointkit::cuda {
namespace {

template <class T, class Flag>
struct FlagChanges {
  // The wider of input and output fills a whole pack, so a warp's accesses to both have no gaps.
  static constexpr int kSize = std::min(kPackSize<T>, kPackSize<Flag>);
  static constexpr std::int64_t kBlockSize = kBlockThreads * kLoadsAtOnce * kSize;

  const T* x;
  Flag* flags;
  std::int64_t size;
  bool aligned;

  __device__ static Flag differ(T a, T b) {
    return convert<Widened<T>>(a) != convert<Widened<T>>(b) ? 1 : 0;
  }

  __device__ void operator()(std::int64_t block) const {
    const std::int64_t first = block * kBlockSize;
    if (!aligned || first + kBlockSize > size) {
      for (auto i = first + thread_in_block(); i < smaller(first + kBlockSize, size);
           i += kBlockThreads) {
        flags[i] = i > 0 ? differ(x[i], x[i - 1]) : 0;
      }
      return;
    }
    const auto start = [&](int pack) {
      return first + (pack * kBlockThreads + thread_in_block()) * kSize;
    };
    std::array<Pack<T, kSize>, kLoadsAtOnce> packs;
    std::array<T, kLoadsAtOnce> before;
#pragma unroll
    for (int pack = 0; pack < kLoadsAtOnce; ++pack) {
      packs[pack] = Pack<T, kSize>::load(x + start(pack));
      before[pack] = x[larger(start(pack) - 1, 0)];
    }
#pragma unroll
    for (int pack = 0; pack < kLoadsAtOnce; ++pack) {
      const auto& values = packs[pack].elements;
      Pack<Flag, kSize> out;
      out.elements[0] = start(pack) > 0 ? differ(values[0], before[pack]) : 0;
#pragma unroll
      for (int i = 1; i < kSize; ++i) out.elements[i] = differ(values[i], values[i - 1]);
      out.store(flags + start(pack));
    }
  }
};

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void adjacent_difference<Device::cuda>(const ConstView& x, const View& flags,
                                       const Context& context) {
  const Gpu gpu(x.device(), context);
  const DType compared = is_float(x.dtype()) ? x.dtype() : unsigned_like(x.dtype());
  visit_dtype<float, Float16, BFloat16, double, std::uint8_t, std::uint16_t, std::uint32_t,
              std::uint64_t>(compared, [&]<class T> {
    visit_index(flags.dtype(), [&]<class Flag> {
      using Kernel = FlagChanges<T, Flag>;
      const bool aligned = Pack<T, Kernel::kSize>::can_start_at(x.data()) &&
                           Pack<Flag, Kernel::kSize>::can_start_at(flags.data());
      for_each_block(gpu, ceil_div(x.size(), Kernel::kBlockSize), 0,
                     Kernel{x.data<T>(), flags.mutable_data<Flag>(), x.size(), aligned});
    });
  });
}

}  // namespace pointkit::backend
