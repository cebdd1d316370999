#pragma once

#include <stdexcept>

// Every message starts with the operator's name. Arguments are checked before any output is
// written. Running out of memory throws std::bad_alloc.
namespace pointkit {

/// An array has a dtype that the operator does not take.
class TypeError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A shape, count or setting is wrong.
class ValueError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// An index is out of range, and Context::check_indices is on.
class IndexError : public std::out_of_range {
 public:
  using std::out_of_range::out_of_range;
};

}  // namespace pointkit
