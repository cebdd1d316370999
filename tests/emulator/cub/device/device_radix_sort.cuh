#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer(T* current, T* alternate) : buffers{current, alternate} {}
  std::array<T*, 2> buffers;
  int selector = 0;
};

struct DeviceRadixSort {
  /// As in CUB, either buffer may end up with the result, and the other is spoiled.
  template <class Key, class Value>
  static cudaError_t SortPairs(void* scratch, std::size_t& bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, int count, int begin_bit, int end_bit,
                               cudaStream_t stream) {
    const int passes = (end_bit - begin_bit + 7) / 8;
    bytes = 16'384 + count / 3;  // about CUB's
    if (scratch == nullptr) return cudaSuccess;
    if (emulator::skips_kernels) count = 0;
    const emulator::DeviceAccess access;
    ++emulator::tally.sorts;
    const int unused_bits = 8 * sizeof(Key) - end_bit;
    std::vector<std::tuple<Key, int, Key, Value>> items(count);  // the position makes it stable
    for (int i = 0; i < count; ++i) {
      const Key key = std::exchange(keys.buffers[keys.selector][i], -1);
      const Key digits = static_cast<Key>(key << unused_bits) >> (unused_bits + begin_bit);
      items[i] = {digits, i, key, std::exchange(values.buffers[values.selector][i], -1)};
    }
    std::ranges::sort(items);
    keys.selector = values.selector = keys.selector ^ (passes % 2);
    for (int i = 0; i < count; ++i) {
      std::tie(std::ignore, std::ignore, keys.buffers[keys.selector][i],
               values.buffers[values.selector][i]) = items[i];
    }
    return emulator::queue(stream, 4 + 2 * passes);
  }
};

}  // namespace cub
