#pragma once

#include <stdexcept>

// Arguments are checked before any output is written, and those messages start with the operator's
// name. Running out of memory throws std::bad_alloc.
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

/// Context::is_interrupted has ended the call.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A call of the CUDA runtime has failed.
class CudaError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace pointkit
