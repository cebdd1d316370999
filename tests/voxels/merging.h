#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "support/support.h"

namespace pointkit::test {

/// The entries that share a key, found by a comparison sort. One without a key is dropped.
class Groups {
 public:
  using Keys = std::vector<std::optional<Values>>;

  Groups(const Keys& keys, bool sorts) : entry_count_(std::ssize(keys)) {
    std::vector<std::pair<Values, std::int64_t>> entries;
    for (std::int64_t i = 0; const auto& key : keys) {
      if (key) entries.emplace_back(*key, i);
      ++i;
    }
    const auto is_less = [](const Values& one, const Values& other) {
      const auto nan_last = [](double a, double b) { return a < b || (a == a && b != b); };
      return std::ranges::lexicographical_compare(one, other, nan_last);
    };
    const auto is_before = [&](const auto& a, const auto& b) {
      return a.second < b.second ? !is_less(b.first, a.first) : is_less(a.first, b.first);
    };
    if (sorts) std::ranges::sort(entries, is_before);
    for (const auto& [key, entry] : entries) {
      if (all.empty() || all.back().key != key) all.push_back({key, {}});
      all.back().entries.push_back(entry);
    }
  }

  struct Group {
    Values key;
    std::vector<std::int64_t> entries;
  };
  std::vector<Group> all;

  [[nodiscard]] std::int64_t count() const { return std::ssize(all); }

  [[nodiscard]] Values keys() const {
    Values joined;
    for (const Group& group : all) joined.insert(joined.end(), group.key.begin(), group.key.end());
    return joined;
  }

  [[nodiscard]] Values inverse() const {
    Values rows(entry_count_, -1);
    for (std::int64_t row = 0; row < count(); ++row) {
      for (const std::int64_t entry : all[row].entries) rows[entry] = row;
    }
    return rows;
  }

  [[nodiscard]] Values sizes() const {
    return table(1,
                 [](const Group& group, std::int64_t /*column*/) { return group.entries.size(); });
  }

  [[nodiscard]] Values first_entries() const {
    return table(1, [](const Group& group, std::int64_t /*column*/) { return group.entries[0]; });
  }

  [[nodiscard]] Values winners(const Array& values, std::int64_t width, Reduce reduce) const {
    return table(width, [&](const Group& group, std::int64_t column) {
      return *std::ranges::max_element(group.entries, [&](std::int64_t one, std::int64_t other) {
        const double a = values[one * width + column];
        const double b = values[other * width + column];
        return a == a && (b != b || (reduce == Reduce::max ? a < b : a > b));
      });
    });
  }

  [[nodiscard]] Values merged(const Array& values, std::int64_t width, Reduce reduce) const {
    if (reduce == Reduce::max || reduce == Reduce::min) {
      Values picked = winners(values, width, reduce);
      for (std::int64_t i = 0; i < std::ssize(picked); ++i) {
        picked[i] = values[static_cast<std::int64_t>(picked[i]) * width + i % width];
      }
      return picked;
    }
    return table(width, [&](const Group& group, std::int64_t column) {
      double sum = 0;
      for (const std::int64_t entry : group.entries) sum += values[entry * width + column];
      return reduce == Reduce::mean ? sum / group.entries.size() : sum;
    });
  }

  /// `cell(group, column)` for each group and column.
  template <class Cell>
  [[nodiscard]] Values table(std::int64_t width, const Cell& cell) const {
    Values cells;
    for (const Group& group : all) {
      for (std::int64_t column = 0; column < width; ++column) cells.push_back(cell(group, column));
    }
    return cells;
  }

 private:
  std::int64_t entry_count_;
};

}  // namespace pointkit::test
