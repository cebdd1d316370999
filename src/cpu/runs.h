#pragma once

#include <cstdint>
#include <functional>

#include "common/keys.h"
#include "common/merge.h"
#include "cpu/scratch.h"
#include "cpu/simd/keys.h"
#include "cpu/simd/runs.h"

namespace pointkit::cpu {

/// Sorts entries by their keys, and numbers the runs of equal ones. Dropped entries come last, as
/// a run that is not counted.
class Runs {
 public:
  using Pack = std::function<void(const simd::Packing&)>;

  Runs(std::int64_t entry_count, const Survey& survey, const Pack& pack, const Context& context);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] simd::RunArrays arrays() const { return {entry_count_, items_, starts_.data()}; }

  /// Each entry's run, or -1.
  void write_inverse(const View& inverse) const;
  void write_sizes(const View& sizes) const;
  void write_first_entries(const View& first) const;
  /// The row of `x` for each run's first entry. Both have one dtype, or are int32 and int64.
  void write_first_rows(const ConstView& x, const View& rows) const;
  void merge(const Merge& merge) const;

 private:
  void number(int entry_bits);
  /// After `number`, the last word of each run's key.
  [[nodiscard]] std::uint64_t* run_keys() const { return spare_; }

  const Survey& survey_;
  const Context& context_;
  int threads_;
  std::int64_t entry_count_;
  std::int64_t count_ = 0;
  Scratch<std::uint64_t> buffers_;
  Scratch<std::uint32_t> starts_;
  std::uint64_t* items_;
  std::uint64_t* spare_;
  bool has_whole_keys_ = false;
};

}  // namespace pointkit::cpu
