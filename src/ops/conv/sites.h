#pragma once

#include <array>
#include <cstdint>

#include "core/range.h"

// A site's key has its columns side by side, so keys sort as sites do, and a step along an axis
// adds a constant. The cloud's number counts as an axis whose kernel has size 1.
namespace pointkit {

constexpr int kMostSiteColumns = 5;

template <class T>
using PerColumn = std::array<T, kMostSiteColumns>;

/// One axis of a convolution. Forward, kernel position j of output o lies on input
/// `o * stride - padding + j * dilation`. Transposed, input and output change places.
struct KernelAxis {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
};

struct SiteKernel {
  int columns;
  PerColumn<KernelAxis> axes;
  bool transposed;
  std::int64_t volume;
};

/// The cells that keys can hold.
struct KeySpace {
  PerColumn<Range> cells;
  PerColumn<int> shifts;
  int bits;

  [[nodiscard]] constexpr std::int64_t cell_of(std::uint64_t key, int column) const {
    const int top = column == 0 ? bits : shifts[column - 1];
    const std::uint64_t field = (key & ((std::uint64_t{1} << top) - 1)) >> shifts[column];
    return cells[column].begin + static_cast<std::int64_t>(field);
  }
};

/// A key as a linear function of a site. It may wrap on the way.
struct KeyForm {
  int columns;
  std::uint64_t base;
  PerColumn<std::uint64_t> steps;

  template <class Coords>
  [[nodiscard]] POINTKIT_PORTABLE std::uint64_t of(const Coords& coords, std::int64_t row) const {
    std::uint64_t key = base;
    for (int column = 0; column < columns; ++column)
      key += static_cast<std::uint64_t>(coords[row * columns + column]) * steps[column];
    return key;
  }
};

/// For output sites that are given. Each looks for the inputs whose keys are its own plus an
/// offset.
struct SiteLookup {
  SiteKernel kernel;
  KeySpace space;
  KeyForm inputs;
  KeyForm outputs;
  bool is_submanifold;

  /// Offsets ascend with their rank. A transposed kernel has its positions the other way round.
  [[nodiscard]] constexpr std::uint64_t offset(std::int64_t rank) const {
    std::uint64_t sum = 0;
    for (int column = kernel.columns - 1; column > 0; --column) {
      const KernelAxis& axis = kernel.axes[column];
      sum += static_cast<std::uint64_t>(rank % axis.size * axis.dilation) << space.shifts[column];
      rank /= axis.size;
    }
    return sum;
  }
  [[nodiscard]] constexpr std::int64_t position(std::int64_t rank) const {
    return kernel.transposed ? kernel.volume - 1 - rank : rank;
  }
};

/// For output sites that are to be found. Each input names those that it reaches.
struct SiteSpread {
  /// An input reaches the cell `start.whole + step.whole` of an axis, counted from the first of the
  /// key space, where the rests are equal.
  struct Reach {
    std::int64_t whole;
    std::int64_t rest;
  };

  SiteKernel kernel;
  KeySpace space;
  /// The positions of an axis that lie on one input are this far apart.
  PerColumn<std::int64_t> periods;
  std::int64_t most_reached;  ///< by one input

  [[nodiscard]] constexpr Reach start(int column, std::int64_t cell) const {
    const KernelAxis& axis = kernel.axes[column];
    const std::int64_t first = space.cells[column].begin;
    if (kernel.transposed) return {cell * axis.stride - axis.padding - first, 0};
    const std::int64_t from_first = cell + axis.padding - first * axis.stride;
    if (axis.stride == 1) return {from_first, 0};
    if (axis.stride == 2) return {from_first >> 1, from_first & 1};
    return {from_first / axis.stride, from_first % axis.stride};  // a negative rest matches none
  }
  [[nodiscard]] constexpr Reach step(int column, std::int64_t position) const {
    const std::int64_t offset = position * kernel.axes[column].dilation;
    if (kernel.transposed) return {offset, 0};
    return {-(offset / kernel.axes[column].stride), offset % kernel.axes[column].stride};
  }
  [[nodiscard]] constexpr bool lands(int column, const Reach& from, const Reach& by) const {
    return (from.rest == by.rest) & in_range(from.whole + by.whole, space.cells[column].size());
  }
};

}  // namespace pointkit
