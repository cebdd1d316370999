#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

/// Median milliseconds of two jobs that take turns.
inline std::pair<double, double> race(const std::function<void()>& ours,
                                      const std::function<void()>& peer) {
  constexpr int kRounds = 15;
  std::array<std::vector<double>, 2> times;
  for (int turn = 0; turn < 2 * kRounds; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    (turn % 2 == 0 ? ours : peer)();
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    times[turn % 2].push_back(took.count());
  }
  for (auto& list : times) std::ranges::sort(list);
  return {times[0][kRounds / 2], times[1][kRounds / 2]};
}

inline const char* verdict(bool met) { return met ? "met" : "**missed**"; }

/// Chamfer on one thread beside the C++ peers that the build found. A file is float32 x, y, z.
void report_search(const char* x_file, const char* y_file);
