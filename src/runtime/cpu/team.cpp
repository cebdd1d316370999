#include "runtime/cpu/team.h"

#include <omp.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>

#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {
namespace {

/// How many of `wanted` further threads can exist at once.
int try_threads(int wanted) {
  // Not std::thread, whose use of the heap would reserve a 64 MiB arena for each.
  std::array<pthread_t, kMaxThreads> threads;
  std::mutex gate;
  const auto pass = [](void* closed) -> void* {
    const std::scoped_lock passing(*static_cast<std::mutex*>(closed));
    return nullptr;
  };
  int started = 0;
  gate.lock();
  while (started < wanted && pthread_create(&threads[started], nullptr, pass, &gate) == 0)
    ++started;
  gate.unlock();
  for (int i = 0; i < started; ++i) pthread_join(threads[i], nullptr);
  return started;
}

// Then the room for stacks changes with every allocation.
bool is_address_space_limited() {
  rlimit limit = {};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

int startable_team(int wanted) {
  using Clock = std::chrono::steady_clock;
  // libgomp keeps each calling thread's last team, and starts or ends threads to match the next.
  thread_local int running = 1;
  thread_local int trusted = 1;  // has started before; none is trusted after a refusal
  thread_local Clock::time_point next_try;
  if (wanted <= running || (wanted <= trusted && !is_address_space_limited())) {
    running = wanted;
  } else if (Clock::now() >= next_try) {
    const int possible = running + try_threads(wanted - running);
    if (possible == wanted) {
      running = wanted;
      if (trusted > 0) trusted = wanted;
    } else {
      running = std::max(running, possible / 2);  // leaves the rest of the program its share
      trusted = 0;
      next_try = Clock::now() + std::chrono::seconds(1);
    }
  }
  return running;
}

std::vector<int> bound_cpus() {
  std::vector<int> cpus;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t first = cpus.size();
    cpus.resize(first + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data() + first);
  }
  return cpus;
}

}  // namespace pointkit::cpu
