#pragma once

#include <atomic>
#include <cstdint>

#include "pointkit/context.h"

namespace pointkit::cpu {

/// Lets the workers of one call learn that its caller wants it to end. Make it on the caller's
/// thread.
class Interruption {
 public:
  explicit Interruption(const Context& context);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Only the caller's thread can ask, so once its own work is done it waits here, and not at
  /// OpenMP's barrier. It returns at once unless this thread has an Interruption that can ask.
  static void keep_asking_while(const std::atomic<int>& busy_workers);

  /// Any thread may ask. It takes a few nanoseconds.
  [[nodiscard]] bool is_requested();

  /// After the workers have ended.
  void throw_if_requested() const;

 private:
  bool (*ask_)() noexcept;
  Interruption* outer_;  ///< of the call whose signal handler has made this one
  std::int64_t next_question_;
  std::atomic<bool> requested_ = false;
};

}  // namespace pointkit::cpu
