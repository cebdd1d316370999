#include "core/dispatch.h"
#include "voxels/merging.h"

namespace pointkit::test {
namespace {

Groups groups_of(const Array& x, std::int64_t count, bool sorts) {
  const std::int64_t width = count > 0 ? x.size() / count : 0;
  Groups::Keys keys;
  for (std::int64_t row = 0; row < count; ++row) {
    Values key;
    for (std::int64_t column = 0; column < width; ++column) key.push_back(x[row * width + column]);
    keys.emplace_back(key);
  }
  return {keys, sorts};
}

void check_unique(const Array& x, const Context& context) {
  const std::int64_t count = (*x).extent(0);
  for (const bool sorts : {true, false}) {
    const Groups groups = groups_of(x, count, sorts);
    Shape shape = (*x).shape();
    shape[0] = groups.count();
    const DType index = count % 2 == 0 ? DType::int32 : DType::int64;
    const Array values((*x).dtype(), shape);
    const Array inverse(index, {count});
    const Array counts(index, {groups.count()});
    const Array first(index, {groups.count()});
    const UniqueOutputs out = {*values, *inverse, *counts, *first};
    ASSERT_EQ(sorts ? unique(*x, out, context) : unique_consecutive(*x, out, context),
              groups.count());
    ASSERT_TRUE(values.holds(groups.keys()));
    ASSERT_TRUE(inverse.holds(groups.inverse()));
    ASSERT_TRUE(counts.holds(groups.sizes()));
    ASSERT_TRUE(first.holds(groups.first_entries()));
  }
}

TEST_P(Operators, UniqueMatchesAComparisonSort) {
  for (const std::int64_t count : {0, 1, 2, 17, 24, 25, 255, 257, 700}) {
    for (const DType dtype : kFloats) check_unique(Array(dtype, {count}, hostile(5)), context);
    for (const DType dtype : {DType::int8, DType::int16, DType::int32, DType::int64}) {
      check_unique(Array(dtype, {count}, between(-128, 127)), context);
    }
    for (const DType dtype : {DType::uint8, DType::uint16, DType::uint32, DType::uint64}) {
      check_unique(Array(dtype, {count, 2}, between(250, 255)), context);
    }
    check_unique(Array(DType::int32, {count, 0}), context);
  }
}

TEST_P(Operators, KeysOfAnyWidthAndSpreadAreSorted) {
  const std::int64_t count = on_gpu() ? 2000 : 30'000;
  for (const int bits : {3, 12, 21, 33, 52}) {
    check_unique(Array(DType::int64, {count}, between(-5, std::int64_t{1} << bits)), context);
  }
  // Few values far apart, so that rows tie in one word of the key after another.
  const auto extreme = [&](std::int64_t i) { return between(-2, 1)(i) * 0x1p62; };
  check_unique(Array(DType::int64, {count, 5}, extreme), context);
  check_unique(Array(DType::int64, {count}, [](std::int64_t i) { return i / 3; }), context);
  // One outlier leaves all the others in one bucket, which is too long for one thread.
  const auto crowded = [&](std::int64_t i) { return i == 9 ? 0x1p44 : between(0, 99'999)(i); };
  check_unique(Array(DType::int64, {3 * count}, crowded), context);
}

TEST_P(Operators, CoalesceMatchesAPlainLoopForEveryReduction) {
  const auto check = [&](DType dtype, Reduce reduce, std::int64_t count, std::int64_t width,
                         int spread) {
    const bool is_extreme = reduce == Reduce::max || reduce == Reduce::min;
    const Array indices(width % 2 == 0 ? DType::int32 : DType::int64, {count, 2},
                        between(-1, spread));
    const Array values(dtype, {count, width},
                       is_float(dtype) && is_extreme ? hostile(9) : between(-9, 9));
    const Groups groups = groups_of(indices, count, true);
    const Array new_indices(width % 3 == 0 ? DType::int32 : DType::int64, {groups.count(), 2});
    const Array merged(dtype, {groups.count(), width});
    const Array inverse(DType::int64, {count});
    const Array counts(DType::int32, {groups.count()});
    const Array winners(DType::int32, {groups.count(), width});
    CoalesceOutputs out = {*new_indices, *merged, *inverse, *counts};
    if (is_extreme) out.winners = *winners;
    ASSERT_EQ(coalesce(*indices, *values, out, {reduce}, context), groups.count());
    ASSERT_TRUE(new_indices.holds(groups.keys()));
    ASSERT_TRUE(merged.holds(groups.merged(values, width, reduce)));
    ASSERT_TRUE(inverse.holds(groups.inverse()));
    ASSERT_TRUE(counts.holds(groups.sizes()));
    ASSERT_TRUE(!is_extreme || winners.holds(groups.winners(values, width, reduce)));
  };
  for (const Reduce reduce : {Reduce::sum, Reduce::mean, Reduce::max, Reduce::min}) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64,
                              DType::int32, DType::int64}) {
      if (reduce == Reduce::mean && !is_float(dtype)) continue;
      for (const std::int64_t width : {0, 1, 3, 4, 17}) {
        check(dtype, reduce, 40, width, 2);  // few enough keys to be summed without a sort
        check(dtype, reduce, 40, width, 15);
      }
    }
    for (const std::int64_t width : kEdgeSizes) check(DType::float32, reduce, 20, width, 1);
    check(DType::float32, reduce, 0, 2, 1);
    check(DType::float32, reduce, 5000, 2, 0);
    check(DType::float32, reduce, on_gpu() ? 900 : 20'000, 3, 99);
  }
}

TEST_P(Operators, OutputsMayHaveSpareRowsButNotTooFew) {
  const Array x(DType::int32, {4}, Values{7, 5, 7, 5});
  const Array values(DType::int32, {4}, between(0, 0));
  const Array inverse(DType::int32, {4});
  const Array other(DType::int32, {8});
  const auto run = [&](std::int64_t rows) {
    return unique(*x, {values.from(0, {rows}), *inverse, other.from(0, {4}), other.from(4, {4})},
                  context);
  };
  EXPECT_THROW(run(1), ValueError);
  EXPECT_EQ(run(4), 2);
  EXPECT_TRUE(values.holds({5, 7, 0, 0}));
}

TEST_P(Operators, ACoordinateOutsideTheExtentsOrTheIndexTypeIsRefused) {
  const Array indices(DType::int64, {2, 2}, Values{1, 2, 0x1p31, 0});
  const Array values(DType::float32, {2}, between(1, 1));
  const Array narrow(DType::int32, {2, 2});
  const Array merged(DType::float32, {2});
  const Array inverse(DType::int32, {2});
  const CoalesceOutputs out = {*narrow, *merged, *inverse};
  EXPECT_THROW(coalesce(*indices, *values, out, {}, context), ValueError);
  EXPECT_THROW(coalesce(*indices, *values, out, {.extents = Shape{1L << 32, 2}}, context),
               IndexError);
}

}  // namespace
}  // namespace pointkit::test
