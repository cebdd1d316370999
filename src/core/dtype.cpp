#include "pointkit/dtype.h"

#include <array>
#include <cstddef>

namespace pointkit {
namespace {

struct Description {
  std::string_view name;
  std::int64_t size;
};

// In the order of DType.
constexpr std::array<Description, 13> kDescriptions = {{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
}};

}  // namespace

std::string_view name_of(DType dtype) {
  return kDescriptions.at(static_cast<std::size_t>(dtype)).name;
}

std::int64_t size_of(DType dtype) { return kDescriptions.at(static_cast<std::size_t>(dtype)).size; }

}  // namespace pointkit
