#pragma once

#include <vector>

// What OpenMP's run time does not tell about its threads.
namespace pointkit::cpu {

/// The threads to ask for in this thread's next parallel region: `wanted`, or fewer if the system
/// refuses that many. libgomp ends the process when it cannot start one.
int startable_team(int wanted);

/// The CPUs that OpenMP binds its threads to; none if it does not. Binding also pins the thread
/// that loads OpenMP, and the processes which that thread starts.
std::vector<int> bound_cpus();

}  // namespace pointkit::cpu
