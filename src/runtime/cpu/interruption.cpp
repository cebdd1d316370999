#include "runtime/cpu/interruption.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>
#include <utility>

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

thread_local Interruption* of_this_thread = nullptr;

}  // namespace

Interruption::Interruption(const Context& context)
    : ask_(context.is_interrupted),
      outer_(std::exchange(of_this_thread, this)),
      next_question_(coarse_milliseconds() + kMillisecondsBetweenQuestions) {}

Interruption::~Interruption() { of_this_thread = outer_; }

void Interruption::keep_asking_while(const std::atomic<int>& busy_workers) {
  using std::chrono::milliseconds;
  if (of_this_thread == nullptr || of_this_thread->ask_ == nullptr) return;
  const auto start = std::chrono::steady_clock::now();
  while (busy_workers > 0 && !of_this_thread->is_requested()) {
    // A nap is a small share of the wait so far, so that waking late costs the call little.
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < milliseconds(2)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(
          std::min<std::chrono::nanoseconds>(waited / 100, milliseconds(20)));
    }
  }
}

bool Interruption::is_requested() {
  if (requested_) return true;
  if (ask_ == nullptr || of_this_thread != this || coarse_milliseconds() < next_question_) {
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
