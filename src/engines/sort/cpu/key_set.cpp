#include "engines/sort/cpu/key_set.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/dispatch.h"
#include "engines/sort/cpu/unpack_keys.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {
namespace {

constexpr std::int64_t kKeysPerEntry = 4;
constexpr std::int64_t kMarkGrain = 8192;
constexpr int kMostMarkers = 16;  // each has its own bits

std::int64_t bits_of_key(const Survey& survey) {
  std::int64_t bits = 0;
  for (const auto& column : survey.columns) bits += key_bits(column);
  return bits;
}

}  // namespace

bool KeySet::suits(std::int64_t entry_count, const Survey& survey) {
  const std::int64_t bits = bits_of_key(survey);
  return bits < simd::kKeyShift && std::int64_t{1} << bits <= kKeysPerEntry * entry_count;
}

KeySet::KeySet(std::int64_t entry_count, const Survey& survey, const Runs::Pack& pack,
               const Context& context)
    : survey_(survey),
      threads_(thread_count(context)),
      word_count_(ceil_div(std::int64_t{1} << bits_of_key(survey), simd::KeyBits::kCount)),
      items_(context, entry_count),
      words_(context, word_count_) {
  const KeyWord word = plan_words(survey.columns, simd::kKeyShift).front();
  const int parts = worker_count(entry_count, kMarkGrain, std::min(threads_, kMostMarkers));
  const Scratch<std::uint32_t> marks(context, word_count_, parts);
  for_each_part(entry_count, parts, [&](int part, Range entries) {
    std::uint32_t* own = marks.data(part);
    const std::uint64_t* items = items_.data();
    std::fill_n(own, word_count_, 0);
    for (auto first = entries.begin; first < entries.end; first += kMarkGrain / 8) {
      const std::int64_t end = smaller(first + kMarkGrain / 8, entries.end);
      pack({word, simd::kKeyShift, {first, end}, items_.data()});
      for (std::int64_t i = first; i < end; ++i) {
        const std::uint64_t key = items[i] >> simd::kKeyShift;
        own[key / simd::KeyBits::kCount] |= 1U << key % simd::KeyBits::kCount;
      }
    }
  });
  for (std::int64_t i = 0; i < word_count_; ++i) {
    std::uint32_t present = 0;
    for (int part = 0; part < parts; ++part) present |= marks.data(part)[i];
    words_.data()[i] = {present, static_cast<std::uint32_t>(count_)};
    count_ += std::popcount(present);
  }
}

void KeySet::write_inverse(const View& inverse) const {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::rank_keys<isa>; });
  parallel_for(inverse.size(), kMarkGrain, threads_, [&](Range entries, int /*worker*/) {
    kernel(items_.data(), entries, words_.data(), target(inverse));
  });
}

void KeySet::write_rows(const View& rows) const {
  constexpr std::int64_t kWordsAtOnce = 16;
  parallel_for(word_count_, 16 * kWordsAtOnce, threads_, [&](Range words, int /*worker*/) {
    std::array<std::uint64_t, kWordsAtOnce * simd::KeyBits::kCount> keys;
    for (auto first = words.begin; first < words.end; first += kWordsAtOnce) {
      std::int64_t count = 0;
      for (auto i = first; i < smaller(first + kWordsAtOnce, words.end); ++i) {
        for (std::uint32_t left = words_.data()[i].present; left != 0; left &= left - 1)
          keys[count++] = i * simd::KeyBits::kCount + std::countr_zero(left);
      }
      visit_index(rows.dtype(), [&]<class Index> {
        Index* to = rows.mutable_data<Index>() + words_.data()[first].before * rows.extent(1);
        unpack_keys(keys.data(), {0, count}, survey_.columns, kOrdinalOfZero, to);
      });
    }
  });
}

}  // namespace pointkit::cpu
