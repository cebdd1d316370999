#include "support/support.h"

namespace pointkit::test {
namespace {

TEST(View, RefusesWhatCannotBeAnArray) {
  std::vector<float> numbers(6);
  EXPECT_THROW(view(numbers, {2, 4}), ValueError);
  EXPECT_THROW(view(numbers, {-2, -3}), ValueError);
  EXPECT_THROW(view(numbers.data(), {INT64_MAX, 2, 0}), ValueError);
  EXPECT_THROW(ConstView(nullptr, DType::float32, {1}), ValueError);
  EXPECT_THROW(ConstView(reinterpret_cast<char*>(numbers.data()) + 1, DType::float32, {1}),
               ValueError);
  EXPECT_EQ(view(numbers, {2, 3}).extent(-1), 3);
}

TEST(Errors, WrongOutputsAreRefused) {
  const Array points(DType::float32, {1, 2, 3});
  const Array floats(DType::float32, {1, 2});
  const Array integers(DType::int32, {1, 2});
  const Array volume(DType::float32, {1, 2, 2, 2});
  EXPECT_THROW(adjacent_difference(*floats, *floats), TypeError);
  EXPECT_THROW(adjacent_difference(*points, *integers), ValueError);
  EXPECT_THROW(adjacent_difference(*floats, *integers, {.threads = -1}), ValueError);
  EXPECT_THROW(chamfer_distance(*points, *points, *floats, *points, *integers, *integers),
               ValueError);
  EXPECT_THROW(chamfer_distance(*points, *points, *floats, *floats, *integers, *floats), TypeError);
  EXPECT_THROW(chamfer_loss(*points, *points, *floats), ValueError);
  EXPECT_THROW(adaptive_max_pool3d(*volume, *points, *integers), ValueError);
  EXPECT_THROW(adaptive_max_pool3d(*volume, *volume, *integers), ValueError);
}

TEST(Errors, ACloudPastTheSizeLimitIsRefusedUnread) {
  float point = 0;
  float loss = 0;
  EXPECT_THROW(
      chamfer_loss(view(&point, {2'000'000'001, 1}), view(&point, {1, 1}), view(&loss, {})),
      ValueError);
}

TEST(Errors, ABuildWithoutCudaSaysHowToGetIt) {
  if (build_info().cuda) GTEST_SKIP() << "built with CUDA";
  int flag = 0;
  const std::string message = message_of<ValueError>(
      [&] { adjacent_difference(view(&flag, {1}, 0), view(&flag, {1}, 0)); });
  EXPECT_NE(message.find(build_info().no_cuda_reason.value_or("no reason")), std::string::npos);
  EXPECT_NE(message.find("POINTKIT_CUDA=ON"), std::string::npos);
}

TEST(Errors, ABadIndexIsNamedAndNothingIsWritten) {
  const std::vector<float> features = {1, 2};
  const std::vector<int> counts = {2};
  const std::vector<int> indices = {0, 2};
  std::vector<float> y = {7, 7};
  try {
    stack_group_points(view(features, {2, 1}), view(counts), view(indices, {2, 1}), view(counts),
                       view(y, {2, 1, 1}));
    FAIL();
  } catch (const IndexError& error) {
    EXPECT_STREQ(error.what(), "stack_group_points: indices[1, 0] is 2, but features has 2 rows");
  }
  EXPECT_EQ(y, std::vector<float>({7, 7}));
}

}  // namespace
}  // namespace pointkit::test
