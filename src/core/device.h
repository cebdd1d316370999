#pragma once

#include <cstdint>

#include "pointkit/view.h"

// Each family and engine declares what a back end must do once, in its backend.h, as function
// templates on Device. Its cpu/ and cuda/ folders specialize them, so neither can drift.
namespace pointkit {

enum class Device : std::uint8_t { cpu, cuda };

constexpr bool kHasCuda = POINTKIT_CUDA;

/// The most entries or rows of one sort.
constexpr std::int64_t kMaxSorted = 2'000'000'000;

/// Calls `body<Device>()` for the device of `array`. Check refuses a GPU in a build without CUDA.
template <class Body>
decltype(auto) on_device_of(const ConstView& array, const Body& body) {
  if constexpr (kHasCuda) {
    if (array.device() != kHost) return body.template operator()<Device::cuda>();
  }
  return body.template operator()<Device::cpu>();
}

}  // namespace pointkit
