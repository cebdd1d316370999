#pragma once

#include <cstdint>
#include <optional>

#include "pointkit/clouds.h"
#include "pointkit/context.h"
#include "pointkit/neighbours.h"

// Features are floats, (N, C) or (B, N, C), and results have their dtype. gather_points and
// group_points also take integers of 16 bits or more. Indices are int32 or int64, (M, ...) or
// (B, M, ...), relative to their own cloud. -1 and padding gather zeros.
namespace pointkit {

struct GatherOptions {
  /// Features are (B, C, N), and results (B, C, M) or (B, C, M, S).
  bool channels_first = false;
  /// Those of the search: `x` for the rows of `idx`, and `y` for the features.
  CloudCounts counts = {};
};

/// y[m, c] = features[idx[m], c]
void gather_points(const ConstView& features, const ConstView& idx, const View& y,
                   const GatherOptions& options = {}, const Context& context = {});

/// y[m, s, c] = features[idx[m, s], c]
void group_points(const ConstView& features, const ConstView& idx, const View& y,
                  const GatherOptions& options = {}, const Context& context = {});

/// y[m, c] = the sum over s of weights[m, s] * features[idx[m, s], c]
///
/// @param weights floats shaped like `idx`; they count in float32 unless the features are float64
void weighted_gather(const ConstView& features, const ConstView& idx, const ConstView& weights,
                     const View& y, const GatherOptions& options = {}, const Context& context = {});

/// ball_query in index order, and for each hit its offset from the query, followed by its features.
/// In `grouped` a short ball repeats its first hit, and an empty one is zeros.
///
/// @param grouped   (..., M, D + C, k), or (B, D + C, M, k); the features' dtype, else the points'
/// @param idx       (..., M, k), as from ball_query
/// @param normalize whether offsets are divided by the radius
void query_and_group(const ConstView& query, const ConstView& points,
                     const std::optional<ConstView>& features, const View& grouped, const View& idx,
                     const Ball& ball, bool normalize = false, const GatherOptions& options = {},
                     const Context& context = {});

void gather_points_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_features,
                        const GatherOptions& options = {}, const Context& context = {});

/// The gradient of group_points.
///
/// @param first_channel if given, `grad_y` is laid out like `grouped` of query_and_group, and its
///                      channels from this one on belong to the features
void group_points_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_features,
                       std::optional<std::int64_t> first_channel = std::nullopt,
                       const GatherOptions& options = {}, const Context& context = {});

/// @param grad_features, grad_weights the shape and dtype of their input; std::nullopt skips one
void weighted_gather_grad(const ConstView& features, const ConstView& idx, const ConstView& weights,
                          const ConstView& grad_y, const std::optional<View>& grad_features,
                          const std::optional<View>& grad_weights,
                          const GatherOptions& options = {}, const Context& context = {});

/// Each has the shape and dtype of its input; std::nullopt skips one.
struct GroupedGradients {
  std::optional<View> query = std::nullopt;
  std::optional<View> points = std::nullopt;
  std::optional<View> features = std::nullopt;
};

/// The gradients of query_and_group. That of a query that is not finite is NaN.
///
/// @param grad_grouped the shape and dtype of `grouped`
/// @param unit         what offsets were divided by: the radius if they were normalized
void query_and_group_grad(const ConstView& query, const ConstView& points, const ConstView& idx,
                          const ConstView& grad_grouped, const GroupedGradients& out,
                          double unit = 1, const GatherOptions& options = {},
                          const Context& context = {});

}  // namespace pointkit
