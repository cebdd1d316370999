#pragma once

#include <cstdint>
#include <span>

#include "engines/sort/cpu/runs.h"
#include "engines/sort/keys.h"

// The keys of the rows of an (n,) or (n, m) array.
namespace pointkit::cpu {

Runs::Pack keys_of(const ConstView& x);

/// The runs of plain numbers.
class SortedKeys {
 public:
  SortedKeys(std::span<const std::uint64_t> keys, const Context& context);

  [[nodiscard]] std::int64_t run_count() const { return runs_.count(); }
  [[nodiscard]] simd::RunArrays arrays() const { return runs_.arrays(); }

 private:
  ConstView keys_;
  Survey survey_;
  Runs runs_;
};

}  // namespace pointkit::cpu
