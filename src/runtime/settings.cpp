#include "pointkit/settings.h"

#include <sstream>

#include "build_facts.h"
#include "pointkit/error.h"
#include "runtime/backend.h"
#include "runtime/cpu/isa.h"
#include "runtime/cpu/parallel.h"

namespace pointkit {

void set_num_threads(int count) {
  if (count < 1 || count > cpu::kMaxThreads) {
    throw ValueError("set_num_threads: the count must be from 1 to " +
                     std::to_string(cpu::kMaxThreads) + ", but is " + std::to_string(count));
  }
  cpu::set_default_threads(count);
}

int get_num_threads() { return cpu::thread_count({}); }

BuildInfo build_info() {
  BuildInfo info = {
      build::kVersion, std::string(name_of(cpu::active_isa())), {}, get_num_threads(), kHasCuda};
  for (const cpu::Isa isa : cpu::usable_isas()) info.isas.emplace_back(name_of(isa));
  if (!info.cuda) {
    info.no_cuda_reason = build::kNoCudaReason;
    return info;
  }
  info.cuda_version = build::kCudaVersion;
  std::istringstream architectures(build::kCudaArchitectures);
  for (std::string name; architectures >> name;) info.cuda_architectures.push_back(name);
  return info;
}

}  // namespace pointkit
