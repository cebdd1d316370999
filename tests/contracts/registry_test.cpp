#include <gtest/gtest.h>

#include "pointkit/pointkit.h"

namespace pointkit::registry {
namespace {

constexpr auto integer = Argument::of_integer;

/// Calls an operator as a host does, and returns its outputs as int64, or as their bits.
std::vector<std::vector<std::int64_t>> call(std::string_view name,
                                            std::vector<Argument> arguments) {
  std::vector<std::vector<std::int64_t>> outputs;
  const auto allocate = [&](const Layouts& layouts) {
    std::vector<View> views;
    outputs.reserve(layouts.size());
    for (const auto& [shape, dtype] : layouts)
      views.emplace_back(outputs.emplace_back(shape.product().value()).data(), dtype,
                         shape.values());
    return views;
  };
  Call(find(name), std::move(arguments), allocate).run();
  return outputs;
}

TEST(Registry, AHostMayLeaveOutADefaultAndGetsAbsoluteIndices) {
  const std::vector<float> points = {0, 1, 5, 7};
  const std::vector<std::int64_t> counts = {2, 2};
  const Argument cloud = Argument::of(view(points, {4, 1}));
  const Argument sizes = Argument::of(view(counts));
  std::vector<Argument> arguments = {
      cloud,      cloud,     sizes, sizes, integer(0), {.is_none = true}, {.dtype = DType::int64},
      integer(1), integer(2)};
  EXPECT_EQ(call("knn", arguments)[1], (Shape{0, 1, 0, 1}));
  arguments.push_back(integer(1));
  EXPECT_EQ(call("knn", arguments)[1], (Shape{0, 1, 2, 3}));
}

TEST(Registry, AKernelFindsItsRows) {
  const std::vector<std::int64_t> x = {7, 3, 7};
  EXPECT_EQ(call("unique", {Argument::of(view(x)), {.dtype = DType::int64}})[0], (Shape{3, 7}));
}

TEST(Registry, AnErrorHasItsOperationAndArgument) {
  const std::vector<std::int64_t> x = {7};
  try {
    call("unique", {Argument::of(view(x)), {.dtype = DType::float32}});
    FAIL();
  } catch (const TypeError& error) {
    EXPECT_EQ(error.operation(), "unique");
    EXPECT_EQ(error.argument(), "index_dtype");
  }
}

TEST(Registry, EveryOperatorHasALayoutForEachOutputWhateverTheRanks) {
  ASSERT_FALSE(operators().empty());
  for (const Description& description : operators()) {
    for (int rank = 0; rank < 6; ++rank) {
      std::vector<Argument> arguments;
      for (const Parameter& parameter : description.parameters) {
        const bool has_axes = parameter.is_array() || parameter.kind == Kind::integers;
        arguments.push_back({.sizes = Axes(Shape(has_axes ? rank : 1, 1)), .numbers = {1}});
      }
      EXPECT_EQ(Arguments(description, arguments).layouts().size(), description.outputs.size())
          << description.name;
    }
  }
}

}  // namespace
}  // namespace pointkit::registry
