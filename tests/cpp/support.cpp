#include "support.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "common/dispatch.h"
#include "common/half.h"
#include "cpu/isa.h"

namespace pointkit::test {
namespace {

constexpr int kJunk = 0x5A;

template <class Body>
auto visit_any(DType dtype, const Body& body) {
  return visit_dtype<Float16, BFloat16, float, double, std::int8_t, std::int16_t, std::int32_t,
                     std::int64_t>(dtype, body);
}

}  // namespace

Array::Array(DType dtype, const Shape& shape)
    : bytes_(std::accumulate(shape.begin(), shape.end(), size_of(dtype), std::multiplies()),
             std::byte{kJunk}),
      view_(bytes_.data(), dtype, shape) {}

Array::Array(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& value_at)
    : Array(dtype, shape) {
  visit_any(dtype, [&]<class T> {
    for (std::int64_t i = 0; i < size(); ++i) view_.mutable_data<T>()[i] = convert<T>(value_at(i));
  });
}

double Array::operator[](std::int64_t i) const {
  return visit_any(view_.dtype(), [&]<class T> { return convert<double>(view_.data<T>()[i]); });
}

testing::AssertionResult Array::holds(const Values& expected) const {
  if (std::ssize(expected) != size()) return testing::AssertionFailure() << "sizes differ";
  const Array rounded(view_.dtype(), view_.shape(), [&](std::int64_t i) { return expected[i]; });
  for (std::int64_t i = 0; i < size(); ++i) {
    const double actual = (*this)[i];
    if (std::isnan(actual) && std::isnan(rounded[i])) continue;
    if (actual != rounded[i] || std::signbit(actual) != std::signbit(rounded[i])) {
      return testing::AssertionFailure()
             << name_of(view_.dtype()) << testing::PrintToString(view_.shape()) << " has " << actual
             << " at " << i << ", not " << rounded[i];
    }
  }
  return testing::AssertionSuccess();
}

void* StrictScratch::do_allocate(std::size_t bytes, std::size_t alignment) {
  if (bytes > limit - held) throw std::bad_alloc();
  held += bytes;
  return std::memset(std::pmr::new_delete_resource()->allocate(bytes, alignment), kJunk, bytes);
}

void StrictScratch::do_deallocate(void* data, std::size_t bytes, std::size_t alignment) {
  held -= bytes;
  std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
}

void Operators::SetUp() { cpu::select_isa(GetParam()); }

void Operators::TearDown() {
  EXPECT_EQ(scratch.held, 0);
  cpu::select_isa(build_info().isas.back());
}

std::function<double(std::int64_t)> Operators::between(std::int64_t low, std::int64_t high) {
  return [this, low, high](std::int64_t /*position*/) {
    return static_cast<double>(std::uniform_int_distribution(low, high)(random));
  };
}

std::function<double(std::int64_t)> Operators::hostile(int rarity) {
  return [this, rarity](std::int64_t position) {
    constexpr std::array<double, 4> kOdd = {NAN, INFINITY, -INFINITY, -0.0};
    return random() % rarity == 0 ? kOdd[random() % kOdd.size()] : between(-3, 3)(position);
  };
}

INSTANTIATE_TEST_SUITE_P(Isa, Operators, testing::ValuesIn(build_info().isas),
                         [](const auto& isa) { return isa.param; });

}  // namespace pointkit::test
