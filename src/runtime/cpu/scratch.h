#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <new>

#include "core/range.h"
#include "pointkit/context.h"

namespace pointkit::cpu {

constexpr std::int64_t kCacheLine = 64;

/// The heap, behind a cache: faulting in fresh pages costs more than most kernels do.
/// Its blocks are aligned to a cache line.
std::pmr::memory_resource* default_scratch();

/// Uninitialized memory for the length of a call: one array, or one for each worker.
template <class T>
class Scratch {
 public:
  Scratch(const Context& context, std::int64_t count, int workers = 1)
      : resource_(context.scratch != nullptr ? context.scratch : default_scratch()),
        stride_(stride_for(count, workers)),
        bytes_(stride_ * static_cast<std::size_t>(workers)),
        data_(static_cast<std::byte*>(resource_->allocate(bytes_, kCacheLine))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { resource_->deallocate(data_, bytes_, kCacheLine); }

  [[nodiscard]] T* data(int worker = 0) const {
    return reinterpret_cast<T*>(data_ + stride_ * static_cast<std::size_t>(worker));
  }

 private:
  static std::size_t stride_for(std::int64_t count, int workers) {
    constexpr std::int64_t kUnreachableBytes = std::int64_t{1} << 56;
    constexpr auto kItemBytes = static_cast<std::int64_t>(sizeof(T));
    if (count > kUnreachableBytes / kItemBytes / workers) throw std::bad_alloc();
    return static_cast<std::size_t>(round_up(count * kItemBytes, kCacheLine));
  }

  std::pmr::memory_resource* resource_;
  std::size_t stride_;
  std::size_t bytes_;
  std::byte* data_;
};

}  // namespace pointkit::cpu
