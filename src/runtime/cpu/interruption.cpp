#include "runtime/cpu/interruption.h"

#include <ctime>

#include "pointkit/error.h"

namespace pointkit::cpu {
namespace {

// Python's answer takes the GIL, for which a busy thread can make it wait 5 ms.
constexpr std::int64_t kMillisecondsBetweenQuestions = 100;

// Several times as fast as std::chrono's clocks.
std::int64_t coarse_milliseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Interruption::Interruption(const Context& context)
    : ask_(context.is_interrupted),
      next_question_(coarse_milliseconds() + kMillisecondsBetweenQuestions) {}

bool Interruption::is_requested() {
  if (requested_) return true;
  if (ask_ == nullptr || pthread_equal(pthread_self(), caller_) == 0 ||
      coarse_milliseconds() < next_question_) {
    return false;
  }
  requested_ = ask_();
  next_question_ = coarse_milliseconds() + kMillisecondsBetweenQuestions;
  return requested_;
}

void Interruption::throw_if_requested() const {
  if (requested_) throw Interrupted("pointkit: the call was interrupted");
}

}  // namespace pointkit::cpu
