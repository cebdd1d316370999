#include "support/support.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "core/device.h"
#include "core/dispatch.h"
#include "core/half.h"
#include "runtime/cpu/isa.h"
#include "runtime/gpu_switches.h"
#include "support/gpu.h"

namespace pointkit::test {
namespace {

constexpr int kJunk = 0x5A;

double element(const void* data, DType dtype, std::int64_t i) {
  return visit_any(dtype, [&]<class T> { return convert<double>(static_cast<const T*>(data)[i]); });
}

int device_under_test = kHost;

void* allocate_junk_on_gpu(std::size_t bytes) {
  void* data = nullptr;
  if constexpr (kHasCuda) {
    if (bytes == 0) return nullptr;
    data = gpu::allocate(bytes);
    gpu::upload(std::vector(bytes, std::byte{kJunk}).data(), bytes, data);
  }
  return data;
}

std::vector<std::string> back_ends() {
  std::vector<std::string> names = build_info().isas;
  names.insert(names.end(), {"cuda", "cuda_long_ways"});
  return names;
}

}  // namespace

Array::Array(DType dtype, const Shape& shape)
    : bytes_(std::accumulate(shape.begin(), shape.end(), size_of(dtype), std::multiplies()),
             std::byte{kJunk}),
      view_(device_under_test == kHost ? bytes_.data() : allocate_junk_on_gpu(bytes_.size()), dtype,
            shape, device_under_test) {}

Array::Array(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& value_at)
    : Array(dtype, shape) {
  visit_any(dtype, [&]<class T> {
    for (std::int64_t i = 0; i < size(); ++i)
      reinterpret_cast<T*>(bytes_.data())[i] = convert<T>(value_at(i));
  });
  if constexpr (kHasCuda) {
    if (is_on_gpu()) gpu::upload(bytes_.data(), bytes_.size(), view_.mutable_data());
  }
}

Array::Array(DType dtype, const Shape& shape, const Values& values)
    : Array(dtype, shape, [&](std::int64_t i) { return values.at(i); }) {}

Array::~Array() {
  if constexpr (kHasCuda) {
    if (is_on_gpu()) gpu::release(view_.mutable_data());
  }
}

double Array::operator[](std::int64_t i) const { return element(bytes_.data(), view_.dtype(), i); }

Values Array::values() const {
  std::vector<std::byte> now = bytes_;
  if constexpr (kHasCuda) {
    if (is_on_gpu()) gpu::download(view_.data(), now.size(), now.data());
  }
  Values found(size());
  for (std::int64_t i = 0; i < size(); ++i) found[i] = element(now.data(), view_.dtype(), i);
  return found;
}

testing::AssertionResult Array::holds(const Values& expected) const {
  if (std::ssize(expected) != size()) return testing::AssertionFailure() << "sizes differ";
  const Values now = values();
  for (std::int64_t i = 0; i < size(); ++i) {
    const double actual = now[i];
    const double rounded =
        visit_any(view_.dtype(), [&]<class T> { return convert<double>(convert<T>(expected[i])); });
    if (std::isnan(actual) && std::isnan(rounded)) continue;
    if (actual != rounded || std::signbit(actual) != std::signbit(rounded)) {
      return testing::AssertionFailure()
             << name_of(view_.dtype()) << testing::PrintToString(view_.shape()) << " has " << actual
             << " at " << i << ", not " << rounded;
    }
  }
  return testing::AssertionSuccess();
}

void* StrictScratch::do_allocate(std::size_t bytes, std::size_t alignment) {
  if (bytes > limit - held) throw std::bad_alloc();
  ++calls;
  held += bytes;
  if (device_under_test != kHost) return allocate_junk_on_gpu(bytes);
  return std::memset(std::pmr::new_delete_resource()->allocate(bytes, alignment), kJunk, bytes);
}

void StrictScratch::do_deallocate(void* data, std::size_t bytes, std::size_t alignment) {
  held -= bytes;
  if constexpr (kHasCuda) {
    if (device_under_test != kHost) return gpu::release(data);
  }
  std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
}

void Operators::SetUp() {
  if (!on_gpu()) return cpu::select_isa(GetParam());
  if constexpr (kHasCuda) {
    if (gpu::is_present()) device_under_test = 0;
    context.stream = gpu::stream();
  }
  if (device_under_test == kHost) {
    ASSERT_EQ(std::getenv("POINTKIT_REQUIRE_GPU"), nullptr) << "no GPU";
    GTEST_SKIP() << "no GPU";
  }
  context.scratch = nullptr;
  cuda::switches = {.short_ways = GetParam() == "cuda", .arena = false};
}

void Operators::TearDown() {
  EXPECT_EQ(scratch.held, 0);
  cpu::select_isa(build_info().isas.back());
  device_under_test = kHost;
  cuda::switches = {};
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

INSTANTIATE_TEST_SUITE_P(BackEnd, Operators, testing::ValuesIn(back_ends()),
                         [](const auto& name) { return name.param; });

}  // namespace pointkit::test
