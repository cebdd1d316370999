#include "core/extents.h"

namespace pointkit {

std::string join(Extents numbers) {
  std::string text;
  for (const std::int64_t number : numbers) {
    text.append(text.empty() ? "" : ", ").append(std::to_string(number));
  }
  return text;
}

std::string to_string(Extents shape) {
  return std::string("(").append(join(shape)).append(shape.size() == 1 ? ",)" : ")");
}

}  // namespace pointkit
