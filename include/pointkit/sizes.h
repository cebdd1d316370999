#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "pointkit/view.h"

// The shapes in an operator's description. They are numbers in a call, but may be symbols while a
// framework traces a model.
namespace pointkit::registry {

class Symbols;

class Size {
 public:
  Size(std::int64_t value) : value_(value) {}
  /// The symbol with this number among those of a host.
  Size(Symbols& symbols, std::int64_t number) : value_(number), symbols_(&symbols) {}

  [[nodiscard]] bool is_symbol() const { return symbols_ != nullptr; }
  /// The size, or the symbol's number.
  [[nodiscard]] std::int64_t raw() const { return value_; }
  /// For a symbol this ties the traced program to its present value.
  [[nodiscard]] std::int64_t value() const;

  // A result beyond 64 bits is the largest size, for which no memory has room.
  friend Size operator+(Size a, Size b);
  friend Size operator-(Size a, Size b);
  friend Size operator*(Size a, Size b);
  friend Size max(Size a, Size b);

 private:
  std::int64_t value_;
  Symbols* symbols_ = nullptr;
};

/// A host's arithmetic on its symbolic sizes.
class Symbols {
 public:
  enum class Operation : std::uint8_t { add, subtract, multiply, max };

  virtual Size combine(Operation operation, Size a, Size b) = 0;
  virtual std::int64_t value_of(Size symbol) = 0;

 protected:
  ~Symbols() = default;
};

/// A shape, or a list of integers. Braces join: `{query.first(-1), k}` is the shape of `query`
/// with `k` for its last axis. Positions are as in Python's slices, so no rank is too low for them.
class Axes {
 public:
  Axes() = default;
  Axes(Size size) : sizes_{size} {}
  Axes(std::int64_t size) : Axes(Size(size)) {}
  Axes(std::initializer_list<Axes> parts);
  explicit Axes(const Shape& shape);

  [[nodiscard]] int rank() const { return static_cast<int>(sizes_.size()); }
  [[nodiscard]] auto begin() const { return sizes_.begin(); }
  [[nodiscard]] auto end() const { return sizes_.end(); }
  void push_back(Size size) { sizes_.push_back(size); }

  /// `[:end]`, `[begin:]` and `[axis:axis + 1]`.
  [[nodiscard]] Axes first(int end) const;
  [[nodiscard]] Axes from(int begin) const;
  [[nodiscard]] Axes at(int axis) const;

  [[nodiscard]] Size sum() const;
  [[nodiscard]] Size product() const;
  /// False only if they differ whatever the symbols are.
  [[nodiscard]] bool may_equal(const Axes& other) const;
  [[nodiscard]] Shape values() const;

 private:
  std::vector<Size> sizes_;
};

}  // namespace pointkit::registry
