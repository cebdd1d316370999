#include "ops/voxels/simd/adjacent_difference.h"

#include <array>

#include "core/dispatch.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/write_out.h"

namespace pointkit::cpu::simd {
namespace {

// Elements a step: one bit each in a word, and whole cache lines of flags.
constexpr int kStep = 16;

template <class T>
std::uint32_t changed_bits(const T* x) {
  // Every 16-bit type is compared in 32-bit lanes, from which a bit mask takes one instruction.
  using Lane = std::conditional_t<std::is_same_v<T, std::uint16_t>, std::uint32_t, Widened<T>>;
  constexpr int kBytes = kBytesFor<Lane, kStep>;
  std::uint64_t bits = 0;
#pragma GCC unroll 8
  for (int i = 0; i < kStep; i += kLanes<Lane, kBytes>) {
    bits |= (load_as<Lane, kBytes>(x + i) != load_as<Lane, kBytes>(x + i - 1)).mask() << i;
  }
  return static_cast<std::uint32_t>(bits);
}

template <class Flag>
void store_flags(std::uint32_t bits, Flag* flags, bool streaming) {
  // An int64 flag is written as two words, of which the upper one tests no bit.
  constexpr int kWordsPerFlag = std::is_same_v<Flag, std::int64_t> ? 2 : 1;
  constexpr int kWords = kStep * kWordsPerFlag;
  static constexpr auto kBitOfWord = [] {
    std::array<std::int32_t, kWords> bit_of_word = {};
    for (int i = 0; i < kStep; ++i) bit_of_word[i * kWordsPerFlag] = 1 << i;
    return bit_of_word;
  }();
  using Words = Vector<std::int32_t>;
#pragma GCC unroll 8
  for (int word = 0; word < kWords; word += kLanes<std::int32_t>) {
    const Words tested = Words(static_cast<std::int32_t>(bits)) & load(&kBitOfWord[word]);
    const auto bytes = xsimd::bitwise_cast<std::uint8_t>(keep(tested > Words(0), Words(1)));
    auto* to = reinterpret_cast<std::uint8_t*>(flags + word / kWordsPerFlag);
    streaming ? stream(to, bytes) : bytes.store_aligned(to);
  }
}

template <class T, class Flag>
void flag_range(const T* x, Range range, Flag* flags, bool streaming) {
  const auto flag_one = [&](std::int64_t i) {
    flags[i] = convert<Widened<T>>(x[i]) != convert<Widened<T>>(x[i - 1]);
  };
  std::int64_t i = range.begin;
  for (; i < range.end && bytes_to_line(flags + i) != 0; ++i) flag_one(i);
  for (; i + kStep <= range.end; i += kStep) {
    prefetch(x + i, kStreamAheadBytes, kStep * sizeof(T));
    store_flags(changed_bits(x + i), flags + i, streaming);
  }
  for (; i < range.end; ++i) flag_one(i);
  finish_streaming();
}

}  // namespace

template <>
void flag_changes<kIsa>(Source x, Range range, Target flags, bool streaming) {
  visit_index(flags.dtype, [&]<class Flag> {
    visit_dtype<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float,
                double>(is_float(x.dtype) ? x.dtype : unsigned_like(x.dtype), [&]<class T> {
      flag_range(x.as<T>(), range, flags.as<Flag>(), streaming);
    });
  });
}

}  // namespace pointkit::cpu::simd
