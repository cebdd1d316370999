#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace pointkit::cuda {

/// The best `size` items so far, with the worst on top. They lie `Stride` apart.
template <class Item, int Stride, class Precedes>
struct Heap {
  Item* items;
  std::int64_t size;
  Precedes precedes;

  [[nodiscard]] __device__ Item& operator[](std::int64_t i) const { return items[i * Stride]; }

  __device__ void replace_top(Item item) const {
    std::int64_t hole = 0;
    for (std::int64_t child = 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && precedes((*this)[child], (*this)[child + 1])) ++child;
      if (!precedes(item, (*this)[child])) break;
      (*this)[hole] = (*this)[child];
      hole = child;
    }
    (*this)[hole] = item;
  }

  __device__ Item pop() {
    const Item worst = (*this)[0];
    replace_top((*this)[--size]);
    return worst;
  }
};

}  // namespace pointkit::cuda
