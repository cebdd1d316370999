#include "ops/boxes/cpu/box_trees.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "engines/index/cpu/spatial_index.h"
#include "runtime/cpu/for_each_cloud.h"

// The spatial index puts the boxes' centres in k-d order, and each node takes the next eight. So a
// far or a huge box spoils only the nodes above it.
namespace pointkit::cpu {
namespace {

using simd::BoxNode;

std::vector<std::int64_t> plan_nodes(std::span<const Segment> segments) {
  std::vector<std::int64_t> first_nodes = {0};
  for (const Segment& segment : segments) {
    std::int64_t count = 1;
    for (auto size = segment.rows.size(); size > BoxNode::kWidth; count += size)
      size = ceil_div(size, BoxNode::kWidth);
    first_nodes.push_back(first_nodes.back() + count);
  }
  return first_nodes;
}

std::int64_t centre_bytes(std::int64_t count) {
  return round_up(3 * count * size_of(DType::float32), kCacheLine);
}

/// A box that is not solid gets no finite centre, and so is left out.
SpatialIndex index_centres(std::span<const simd::SolvedBox> boxes, std::byte* memory, int threads) {
  auto* centres = reinterpret_cast<float*>(memory);
  float* next = centres;
  for (const simd::SolvedBox& box : boxes) {
    constexpr double kFarthest = std::numeric_limits<float>::max();
    for (const double at : {box.x, box.y, box.z}) {
      *next++ = static_cast<float>(is_solid(box) ? std::clamp(at, -kFarthest, kFarthest)
                                                 : geometry::kNotANumber);
    }
  }
  return build_index({source<float>(centres), std::ssize(boxes)}, 3,
                     memory + centre_bytes(std::ssize(boxes)), threads);
}

struct Branch {
  geometry::AxisBounds bounds;
  std::int32_t lowest_box;
  std::int32_t child;
};

Branch branch_to(const BoxNode* nodes, std::int32_t number) {
  const BoxNode& node = nodes[number];
  Branch branch = {{}, *std::ranges::min_element(node.lowest_box), number};
  for (int axis = 0; axis < 3; ++axis) {
    // The first place is taken, and a NaN after it never wins a comparison.
    branch.bounds.low[axis] = *std::ranges::min_element(node.low[axis]);
    branch.bounds.high[axis] = *std::ranges::max_element(node.high[axis]);
  }
  return branch;
}

/// Puts `count` branches into nodes from `first` on, at least one, and returns the end of those.
template <class BranchAt>
std::int32_t fill_level(BoxNode* nodes, std::int32_t first, std::int64_t count,
                        const BranchAt& branch_at) {
  constexpr float kNowhere = std::numeric_limits<float>::quiet_NaN();
  constexpr Branch kSpare = {
      {{kNowhere, kNowhere, kNowhere}, {kNowhere, kNowhere, kNowhere}}, INT32_MAX, BoxNode::kIsBox};
  const std::int64_t places = round_up(larger(count, 1), BoxNode::kWidth);
  for (std::int64_t i = 0; i < places; ++i) {
    const Branch branch = i < count ? branch_at(i) : kSpare;
    BoxNode& node = nodes[first + i / BoxNode::kWidth];
    const std::int64_t place = i % BoxNode::kWidth;
    for (int axis = 0; axis < 3; ++axis) {
      node.low[axis][place] = branch.bounds.low[axis];
      node.high[axis][place] = branch.bounds.high[axis];
    }
    node.lowest_box[place] = branch.lowest_box;
    node.child[place] = branch.child;
  }
  return static_cast<std::int32_t>(first + places / BoxNode::kWidth);
}

simd::BoxTree build_tree(std::span<const simd::SolvedBox> boxes, BoxNode* nodes, std::byte* memory,
                         int threads) {
  const SpatialIndex index = index_centres(boxes, memory, threads);
  std::int32_t first = 0;
  std::int32_t end = fill_level(nodes, first, index.size, [&](std::int64_t position) {
    const auto box = static_cast<std::int32_t>(index.point_at<float>(position));
    return Branch{geometry::AxisBounds::of(boxes[box]), box, BoxNode::kIsBox};
  });
  while (end - first > 1) {
    const std::int32_t below = std::exchange(first, end);
    std::array<Branch, BoxNode::kWidth> group;
    end = fill_level(nodes, first, first - below, [&](std::int64_t i) {
      if (i % BoxNode::kWidth == 0) {
        const std::span taken(group.data(), smaller(first - below - i, BoxNode::kWidth));
        auto number = static_cast<std::int32_t>(below + i);
        for (Branch& branch : taken) branch = branch_to(nodes, number++);
        std::swap(*std::ranges::min_element(taken, {}, &Branch::lowest_box), taken.back());
      }
      return group[i % BoxNode::kWidth];
    });
  }
  return {boxes.data(), nodes, first};
}

}  // namespace

SolvedBoxes::SolvedBoxes(const Boxes& boxes, const Context& context)
    : Scratch(context, boxes.count()) {
  const auto make = for_active_isa([]<Isa isa> { return &simd::make_boxes<isa>; });
  parallel_for(boxes.count(), kTaskBoxes, thread_count(context), [&](Range rows, int /*worker*/) {
    make(source(boxes.array) + rows.begin * boxes.format.columns, boxes.format, rows.size(),
         data() + rows.begin);
  });
}

BoxTrees::BoxTrees(const simd::SolvedBox* boxes, std::span<const Segment> segments,
                   const Context& context)
    : first_nodes_(plan_nodes(segments)),
      nodes_(context, first_nodes_.back()),
      trees_(segments.size()) {
  const auto size = [&](std::int64_t segment) { return segments[segment].rows.size(); };
  for (const Segment& segment : segments) largest_ = larger(largest_, segment.rows.size());
  for_each_cloud(
      std::ssize(segments), 0.5, context, size,
      [&](std::int64_t segment, int /*threads*/) {
        return centre_bytes(size(segment)) + index_bytes(DType::float32, 3, size(segment));
      },
      [&](std::int64_t segment, std::byte* memory, int threads) {
        trees_[segment] = build_tree(std::span(boxes + segments[segment].rows.begin, size(segment)),
                                     nodes_.data() + first_nodes_[segment], memory, threads);
      });
}

}  // namespace pointkit::cpu
