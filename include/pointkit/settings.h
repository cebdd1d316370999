#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pointkit {

/// Sets the threads of calls that do not name their own. @throws ValueError outside 1 to 1,024
void set_num_threads(int count);

/// What set_num_threads() set, else OpenMP's default. Always 1 in a forked child.
int get_num_threads();

struct BuildInfo {
  std::string version;
  std::string isa;                ///< the instruction set in use
  std::vector<std::string> isas;  ///< those that this machine can run, slowest first
  int threads;
  bool cuda;                                               ///< whether the CUDA back end was built
  std::optional<std::string> cuda_version = std::nullopt;  ///< of its toolkit, such as "13.0"
  // NOLINTNEXTLINE(readability-redundant-member-init): or GCC warns of an initializer without it
  std::vector<std::string> cuda_architectures = {};  ///< those with machine code, such as "90"
  std::optional<std::string> no_cuda_reason = std::nullopt;  ///< why it was not built
};

/// @throws ValueError, as do the operators, if POINTKIT_ISA is set and is not one of `isas`
BuildInfo build_info();

}  // namespace pointkit
