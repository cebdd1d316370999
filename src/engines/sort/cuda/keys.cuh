#pragma once

#include <cstdint>
#include <vector>

#include "engines/sort/keys.h"
#include "runtime/cuda/divisor.cuh"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/ordinals.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {

template <class T>
__device__ Span<T> warp_span(Span<T> span) {
  return {warp_min(span.low), warp_reduce(span.high, [](T a, T b) { return b > a ? b : a; })};
}

/// The union of `span_at(row, column)` over the rows, for each column. It waits for the stream.
template <class T, class SpanAt>
std::vector<Span<T>> column_spans(const Gpu& gpu, std::int64_t rows, std::int64_t columns,
                                  const SpanAt& span_at) {
  constexpr std::int64_t kWarps = 4096;  // enough to fill any GPU
  const std::int64_t parts =
      smaller(ceil_div(rows, kWarpSize * kLoadsAtOnce), ceil_div(kWarps, columns));
  const Buffer<Span<T>> buffer(gpu, (parts + 1) * columns);
  Span<T>* whole = buffer.data();
  Span<T>* partial = whole + columns;
  const Divisor by_columns(columns);
  for_each_warp(gpu, parts * columns, 0, [=] __device__(std::int64_t part) {
    const std::int64_t column = by_columns.peel(part);
    Span<T> span;
    for (std::int64_t row = part * kWarpSize + lane(); row < rows; row += parts * kWarpSize) {
      span.include(span_at(row, column));
    }
    span = warp_span(span);
    if (lane() == 0) partial[column * parts + part] = span;
  });
  for_each_warp(gpu, columns, 0, [=] __device__(std::int64_t column) {
    Span<T> span;
#pragma unroll 8
    for (std::int64_t part = lane(); part < parts; part += kWarpSize) {
      span.include(partial[column * parts + part]);
    }
    span = warp_span(span);
    if (lane() == 0) whole[column] = span;
  });
  std::vector<Span<T>> spans(columns);
  gpu.download(whole, columns * sizeof(Span<T>), spans.data());
  return spans;
}

}  // namespace pointkit::cuda
