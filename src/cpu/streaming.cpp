#include "cpu/streaming.h"
#include <cstdlib>

namespace pointkit::cpu {

bool should_stream(const ConstView& output) {
  return output.size() * size_of(output.dtype()) >= (8 << 20) && !std::getenv("NOSTREAM");
}

}  // namespace pointkit::cpu
