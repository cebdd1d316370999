#pragma once

#include <cstdint>

#include "engines/sort/cpu/runs.h"
#include "engines/sort/simd/key_set.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {

/// Numbers the distinct keys as Runs does, but without a sort: it has a bit for each possible key.
/// So entries are only ever read in their own order.
class KeySet {
 public:
  /// Whether there are few enough possible keys.
  static bool suits(std::int64_t entry_count, const Survey& survey);

  KeySet(std::int64_t entry_count, const Survey& survey, const Runs::Pack& pack,
         const Context& context);

  [[nodiscard]] std::int64_t count() const { return count_; }
  void write_inverse(const View& inverse) const;
  /// The row that each key was made from, where that was int32 or int64.
  void write_rows(const View& rows) const;

 private:
  const Survey& survey_;
  int threads_;
  std::int64_t word_count_;
  Scratch<std::uint64_t> items_;
  Scratch<simd::KeyBits> words_;
  std::int64_t count_ = 0;
};

}  // namespace pointkit::cpu
