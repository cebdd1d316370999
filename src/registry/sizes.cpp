#include "pointkit/sizes.h"

#include <algorithm>
#include <numeric>

namespace pointkit::registry {
namespace {

using Operation = Symbols::Operation;

Size combined(Operation operation, Size a, Size b, Symbols* of_a, Symbols* of_b) {
  if (of_a != nullptr || of_b != nullptr)
    return (of_a != nullptr ? of_a : of_b)->combine(operation, a, b);
  std::int64_t result = std::max(a.raw(), b.raw());
  const bool overflows =
      (operation == Operation::add && __builtin_add_overflow(a.raw(), b.raw(), &result)) ||
      (operation == Operation::subtract && __builtin_sub_overflow(a.raw(), b.raw(), &result)) ||
      (operation == Operation::multiply && __builtin_mul_overflow(a.raw(), b.raw(), &result));
  return overflows ? INT64_MAX : result;
}

int within(int position, int rank) {
  return std::clamp(position < 0 ? position + rank : position, 0, rank);
}

}  // namespace

std::int64_t Size::value() const { return is_symbol() ? symbols_->value_of(*this) : value_; }

Size operator+(Size a, Size b) { return combined(Operation::add, a, b, a.symbols_, b.symbols_); }
Size operator-(Size a, Size b) {
  return combined(Operation::subtract, a, b, a.symbols_, b.symbols_);
}
Size operator*(Size a, Size b) {
  return combined(Operation::multiply, a, b, a.symbols_, b.symbols_);
}
Size max(Size a, Size b) { return combined(Operation::max, a, b, a.symbols_, b.symbols_); }

Axes::Axes(std::initializer_list<Axes> parts) {
  for (const Axes& part : parts) sizes_.insert(sizes_.end(), part.begin(), part.end());
}

Axes::Axes(const Shape& shape) : sizes_(shape.begin(), shape.end()) {}

Axes Axes::first(int end) const {
  Axes part;
  part.sizes_.assign(sizes_.begin(), sizes_.begin() + within(end, rank()));
  return part;
}

Axes Axes::from(int begin) const {
  Axes part;
  part.sizes_.assign(sizes_.begin() + within(begin, rank()), sizes_.end());
  return part;
}

Axes Axes::at(int axis) const { return axis < -rank() ? Axes() : from(axis).first(1); }

Size Axes::sum() const { return std::accumulate(begin(), end(), Size(0)); }

Size Axes::product() const { return std::accumulate(begin(), end(), Size(1), std::multiplies()); }

bool Axes::may_equal(const Axes& other) const {
  return std::ranges::equal(*this, other, [](Size a, Size b) {
    return a.is_symbol() || b.is_symbol() || a.raw() == b.raw();
  });
}

Shape Axes::values() const {
  Shape shape(sizes_.size());
  std::ranges::transform(sizes_, shape.begin(), &Size::value);
  return shape;
}

}  // namespace pointkit::registry
