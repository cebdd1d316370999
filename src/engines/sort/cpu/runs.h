#pragma once

#include <cstdint>
#include <functional>

#include "engines/sort/backend.h"
#include "engines/sort/keys.h"
#include "engines/sort/simd/keys.h"
#include "engines/sort/simd/runs.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {

class Runs final : public SortedRuns {
 public:
  using Pack = std::function<void(const simd::Packing&)>;

  Runs(std::int64_t entry_count, const Survey& survey, const Pack& pack, const Context& context);

  [[nodiscard]] std::int64_t count() const override { return count_; }
  [[nodiscard]] simd::RunArrays arrays() const { return {entry_count_, items_, starts_.data()}; }

  void write_inverse(const View& inverse) const override;
  void write_sizes(const View& sizes) const override;
  void write_first_entries(const View& first) const override;
  void write_first_rows(const ConstView& x, const View& rows) const override;
  void merge(const Merge& merge) const override;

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
