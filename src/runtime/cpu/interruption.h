#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "pointkit/context.h"

namespace pointkit::cpu {

/// Lets the workers of one call learn that its caller wants it to end. Make it on the caller's
/// thread.
class Interruption {
 public:
  explicit Interruption(const Context& context);

  /// Any thread may ask. It takes a few nanoseconds.
  [[nodiscard]] bool is_requested();

  /// After the workers have ended.
  void throw_if_requested() const;

 private:
  bool (*ask_)() noexcept;
  pthread_t caller_ = pthread_self();
  std::int64_t next_question_;
  std::atomic<bool> requested_ = false;
};

}  // namespace pointkit::cpu
