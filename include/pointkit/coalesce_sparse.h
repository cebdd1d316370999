#pragma once

#include <cstdint>

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// Adds up the entries that map to the same row, in input order. Integer sums wrap.
///
/// A row takes the coordinates of its first entry; one without entries has -1 and zeros.
/// @param unique_len     U, the number of rows
/// @param unique_indices (n,) int32 or int64: each entry's row, or -1 to skip it
/// @param indices        (n, m) int32 or int64 coordinates
/// @param values         (n, ...) floats, int32 or int64
/// @param new_indices    (U, m) int32 or int64
/// @param new_values     (U, ...), the dtype of `values`
void coalesce_sparse(std::int64_t unique_len, const ConstView& unique_indices,
                     const ConstView& indices, const ConstView& values, const View& new_indices,
                     const View& new_values, const Context& context = {});

}  // namespace pointkit
