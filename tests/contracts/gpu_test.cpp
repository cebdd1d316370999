#include "support/gpu.h"
#include "core/device.h"
#include "support/support.h"

namespace pointkit::test {
namespace {

class OnGpu : public Operators {};
INSTANTIATE_TEST_SUITE_P(BackEnd, OnGpu, testing::Values("cuda"),
                         [](const auto& name) { return name.param; });

TEST_P(OnGpu, CountsThereAreCheckedOrClamped) {
  const Array features(DType::float32, {3, 1}, Values{1, 2, 3});
  const Array indices(DType::int32, {4, 1}, Values{1, 0, 1, 0});
  const Array y(DType::float32, {4, 1, 1});
  const Array feature_counts(DType::int64, {3}, Values{2, -5, 0x1p62});
  const Array index_counts(DType::int32, {3}, Values{1, -1, 2});
  const auto run = [&] {
    stack_group_points(*features, *feature_counts, *indices, *index_counts, *y, context);
  };
  run();
  EXPECT_TRUE(y.holds({2, 3, 0, 0}));
  context.check_indices = true;
  EXPECT_THROW(run(), ValueError);
}

TEST_P(OnGpu, RowsThatClampedCountsLeaveOverArePadding) {
  constexpr std::int64_t kRows = 1100;
  const Array x(DType::float32, {kRows, 1}, [](std::int64_t i) { return -i; });
  const Array x_counts(DType::int32, {2}, Values{-1, 2});
  const Array y_counts(DType::int32, {2}, Values{1, INT32_MAX});
  const Array dist(DType::float32, {2 * kRows});
  const Array idx1(DType::int32, {kRows});
  const Array idx2(DType::int32, {kRows});
  chamfer_distance(*x, *x, dist.from(0, {kRows}), dist.from(kRows, {kRows}), *idx1, *idx2, Norm::l2,
                   {*x_counts, *y_counts}, context);
  Values expected(kRows, -1);
  expected[0] = expected[1] = 0;
  EXPECT_TRUE(idx1.holds(expected));
  expected.assign(kRows, 1);
  expected[0] = -1;
  EXPECT_TRUE(idx2.holds(expected));
}

TEST_P(OnGpu, ScratchNeedsNoAllocator) {
  const Array x(DType::float32, {2000, 3}, between(0, 999));
  const Array loss(DType::float32, {});
  chamfer_loss(*x, *x, *loss, {}, {}, {.stream = context.stream});
  EXPECT_TRUE(loss.holds({0}));
}

TEST_P(OnGpu, MergingWaitsOnlyForRangesAndSizesAndDoesNotSortTwice) {
  if constexpr (kHasCuda) {
    if (!gpu::tally()) GTEST_SKIP() << "only the emulator counts";
    const auto waits_and_sorts = [](const auto& call) {
      const gpu::Tally before = gpu::tally().value_or(gpu::Tally{});
      call();
      const gpu::Tally after = gpu::tally().value_or(gpu::Tally{});
      return std::pair(after.waits - before.waits, after.sorts - before.sorts);
    };
    const Array points(DType::float32, {3, 3}, between(0, 9));
    const Array rising(DType::int32, {3, 3}, [](std::int64_t i) { return i; });
    const Array falling(DType::int32, {3, 3}, [](std::int64_t i) { return -i; });
    const Array coords(DType::int32, {3, 3});
    const Array merged(DType::float32, {3, 3});
    const Array inverse(DType::int32, {3});
    const Array sizes(DType::int32, {3});
    const CoalesceOutputs entries = {*coords, *merged, *inverse};
    EXPECT_EQ(waits_and_sorts([&] { coalesce(*falling, *points, entries, {}, context); }),
              std::pair(2, 1));
    EXPECT_EQ(waits_and_sorts([&] { coalesce(*rising, *points, entries, {}, context); }),
              std::pair(2, 0));
    const VoxelizeOutputs voxels = {*coords, *merged, *inverse, *sizes};
    const Bounds bounds = {0, 0, 0, 9, 9, 9};
    EXPECT_EQ(waits_and_sorts([&] { voxelize(*points, {1, 1, 1}, voxels, {}, context); }),
              std::pair(2, 1));
    EXPECT_EQ(waits_and_sorts([&] { voxelize(*points, {1, 1, 1}, voxels, {bounds}, context); }),
              std::pair(1, 1));
    const HardVoxelizeOutputs hard = {merged.from(0, {3, 1, 3}), *coords, *sizes};
    EXPECT_EQ(
        waits_and_sorts([&] { hard_voxelize(*points, {1, 1, 1}, hard, {bounds, 1, 9}, context); }),
        std::pair(1, 1));
  }
}

TEST_P(OnGpu, TheEmulatorRefusesWorkOnAnotherStream) {
  if (context.stream == nullptr) GTEST_SKIP() << "only the emulator has one stream";
  const Array x(DType::int32, {2});
  EXPECT_THROW(adjacent_difference(*x, *x), CudaError);
}

TEST_P(OnGpu, AnIndexTakesItsMemoryFromTheSourceThatItIsGiven) {
  const Array points(DType::float32, {2000, 3}, between(0, 99));
  const auto memory = std::make_shared<StrictScratch>();
  {
    const Index index(*points, std::nullopt, context, memory);
    EXPECT_GT(memory->held, 2 * points.size() * sizeof(float));
  }
  EXPECT_EQ(memory->held, 0);
}

TEST_P(OnGpu, AnOldDriverIsNamedBesideTheToolkit) {
  if constexpr (kHasCuda) {
    const Array x(DType::int32, {2});
    if (!gpu::pretend_driver(12'020)) GTEST_SKIP() << "only the emulator can change its driver";
    const std::string message = message_of<CudaError>([&] { adjacent_difference(*x, *x); });
    gpu::pretend_driver(13'000);
    EXPECT_TRUE(message.ends_with(
        "pointkit was built with CUDA 13.0, but the driver supports only CUDA 12.2. Update the "
        "driver, or build pointkit again with an nvcc of 12.2 or earlier"))
        << message;
  }
}

TEST_P(OnGpu, MistakesAreExceptions) {
  const Array x(DType::int32, {2});
  std::vector<int> on_host(2);
  EXPECT_THROW(adjacent_difference(*x, view(on_host)), ValueError);
  const View elsewhere((*x).mutable_data(), DType::int32, {2}, 999);
  EXPECT_THROW(adjacent_difference(elsewhere, elsewhere), CudaError);
  const View too_many((*x).mutable_data(), DType::float32, {2, 1'000'000'001, 1}, 0);
  EXPECT_THROW(chamfer_loss(too_many, too_many, *x), ValueError);
}

}  // namespace
}  // namespace pointkit::test
