#pragma once

#include <cstdint>
#include <functional>

#include "engines/scatter/cuda/scatter_add.cuh"
#include "engines/sort/backend.h"
#include "engines/sort/keys.h"

namespace pointkit::cuda {

/// Asks for `keys[i]` to be one word of the key of `entries[i]`.
struct Packing {
  KeyWord word;
  std::int64_t count;
  const std::uint32_t* entries;
  Integers keys;
};

template <class KeyOf>
void pack_keys(const Gpu& gpu, const Packing& packing, const KeyOf& key_of) {
  for_each(gpu, packing.count, [=] __device__(std::int64_t i) {
    const std::uint64_t key = key_of(packing.word, packing.entries[i]) & packing.word.all_ones();
    packing.keys.set(i, static_cast<std::int64_t>(key));
  });
}

/// The scratch of Runs, whose values are merged `width` to a row.
inline std::int64_t runs_bytes(std::int64_t entry_count, std::int64_t width) {
  return 3 * entry_count * size_of(DType::int32) +
         larger(sorting_bytes<std::uint64_t>(entry_count),
                piece_bytes(entry_count, width * kWidestReduction));
}

class Runs final : public SortedRuns {
 public:
  using PackKeys = std::function<void(const Packing&)>;

  Runs(const Gpu& gpu, std::int64_t entry_count, const Survey& survey, const PackKeys& pack);

  /// Before the host knows the number of runs, kernels find it here.
  [[nodiscard]] const std::uint32_t* count_on_gpu() const { return count_.data(); }
  [[nodiscard]] const SortedEntries::Arrays& arrays() const { return arrays_; }

  /// Waits for that number. The functions below, and the arrays' `row_count`, need it.
  std::int64_t wait_for_count();

  [[nodiscard]] std::int64_t count() const override { return arrays_.row_count; }
  void write_inverse(const View& inverse) const override;
  void write_sizes(const View& sizes) const override;
  void write_first_entries(const View& first) const override;
  void write_first_rows(const ConstView& x, const View& rows) const override;
  void merge(const Merge& merge) const override;

 private:
  const Gpu& gpu_;
  Buffer<std::uint32_t> entries_;
  Buffer<std::uint32_t> rows_;
  Buffer<std::uint32_t> starts_;
  Buffer<std::uint32_t> count_;
  SortedEntries::Arrays arrays_;
};

}  // namespace pointkit::cuda
