#pragma once

#include <gtest/gtest.h>
#include <pointkit/pointkit.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory_resource>
#include <random>
#include <vector>

namespace pointkit::test {

inline constexpr std::array kFloats = {DType::float16, DType::bfloat16, DType::float32,
                                       DType::float64};

/// Around every vector, block and tile width.
constexpr std::array<std::int64_t, 14> kEdgeSizes = {1, 2,  3,  4,  5,  7,  8,
                                                     9, 15, 16, 17, 33, 64, 129};

using Values = std::vector<double>;

/// Empty if `call` does not throw.
template <class Error, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

/// An array of any dtype, with no spare byte for a stray access to hide in. It starts out as junk.
/// It is on the device under test, and reading an element gives what it was made with.
class Array {
 public:
  Array(DType dtype, const Shape& shape);
  Array(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& value_at);
  Array(DType dtype, const Shape& shape, const Values& values);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array();

  [[nodiscard]] const View& operator*() const { return view_; }
  [[nodiscard]] std::int64_t size() const { return view_.size(); }
  [[nodiscard]] double operator[](std::int64_t i) const;

  /// A view that starts at an element, and so need not be aligned for vectors.
  [[nodiscard]] View from(std::int64_t first, const Shape& shape) const {
    return {view_.mutable_data<std::byte>() + first * size_of(view_.dtype()), view_.dtype(), shape,
            view_.device()};
  }

  /// What it holds now.
  [[nodiscard]] Values values() const;

  /// Whether it holds `expected`, rounded to its dtype. A NaN matches any other.
  [[nodiscard]] testing::AssertionResult holds(const Values& expected) const;

 private:
  [[nodiscard]] bool is_on_gpu() const { return view_.device() != kHost && size() > 0; }

  std::vector<std::byte> bytes_;
  View view_;
};

/// Scratch on the device under test, of exactly the size asked for, filled with junk.
class StrictScratch final : public std::pmr::memory_resource {
 public:
  int calls = 0;
  std::size_t held = 0;
  std::size_t limit = SIZE_MAX;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* data, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

/// Runs a test once on each instruction set of the machine, and twice with CUDA: as it is, and
/// without its short ways, so that small arrays reach the kernels for large ones.
class Operators : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static bool on_gpu() { return GetParam().starts_with("cuda"); }

  /// Whole numbers from `low` to `high`. Small ones add up exactly in every dtype.
  std::function<double(std::int64_t)> between(std::int64_t low, std::int64_t high);

  /// Many ties, and one in `rarity` a NaN, an infinity or -0.0.
  std::function<double(std::int64_t)> hostile(int rarity);

  std::mt19937 random{0};
  StrictScratch scratch;
  Context context = {.threads = 3, .scratch = &scratch, .device_scratch = &scratch};
};

}  // namespace pointkit::test
