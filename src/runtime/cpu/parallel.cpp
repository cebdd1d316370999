#include "runtime/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <string>

#include "runtime/cpu/interruption.h"
#include "runtime/cpu/team.h"

namespace pointkit::cpu {
namespace {

// pthread_atfork misses a fork that came before this library was loaded, as when a worker process
// imports it after its parent has used OpenMP. Linux records that in the main thread's flags.
bool forked_before_loading() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  constexpr int kFieldsBeforeFlags = 6;          // counted from the command name; see proc(5)
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int field = 0; field < kFieldsBeforeFlags; ++field) fields >> line;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

// In a forked child libgomp waits for ever on threads that only the parent has.
struct ForkWatch {
  ForkWatch() noexcept;
  bool in_child = forked_before_loading();
} fork_watch;

ForkWatch::ForkWatch() noexcept {
  pthread_atfork(nullptr, nullptr, [] { fork_watch.in_child = true; });
}

std::atomic<int> default_threads = 0;

}  // namespace

void set_default_threads(int count) { default_threads = count; }

int thread_count(const Context& context) {
  if (fork_watch.in_child) return 1;
  const int chosen = context.threads > 0 ? context.threads : default_threads.load();
  return std::min(chosen > 0 ? chosen : omp_get_max_threads(), kMaxThreads);
}

void detail::run_on_workers(std::int64_t count, std::int64_t grain, int workers, RangeBody call,
                            const void* body) {
  // Ranges start long, which keeps threads off each other's pages, and shrink to even out the end.
  const std::int64_t grains = ceil_div(count, grain);
  std::atomic<std::int64_t> next = 0;
  std::atomic<int> busy = 0;
#pragma omp parallel num_threads(startable_team(workers))
  {
    ++busy;
    std::int64_t first = next.load(std::memory_order_relaxed);
    while (first < grains) {
      const std::int64_t last = first + ceil_div(grains - first, std::int64_t{2} * workers);
      if (!next.compare_exchange_weak(first, last, std::memory_order_relaxed)) continue;
      call(body, {first * grain, std::min(last * grain, count)}, omp_get_thread_num());
      first = last;
    }
    --busy;
    if (omp_get_thread_num() == 0) Interruption::keep_asking_while(busy);
  }
}

}  // namespace pointkit::cpu
