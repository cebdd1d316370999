#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// Arguments are checked before any output is written, and those messages start with the operator's
// name. Running out of memory throws std::bad_alloc.
namespace pointkit {

/// The fields of an error in a call's arguments, for callers that word it in their own terms.
class Fault {
 public:
  /// @param message as in "knn: `k` must not be negative", with arguments' names in backticks
  explicit Fault(const std::string& message);

  [[nodiscard]] const std::string& operation() const { return fields_->operation; }
  /// The first that the message names, if any.
  [[nodiscard]] std::string argument() const { return parts().size() > 1 ? parts()[1] : ""; }
  /// The message after the operator's name: text and the names of arguments, by turns.
  [[nodiscard]] const std::vector<std::string>& parts() const { return fields_->parts; }

 protected:
  static std::string unmarked(std::string message);

 private:
  struct Fields {
    std::string operation;
    std::vector<std::string> parts;
  };
  std::shared_ptr<const Fields> fields_;  // so that copying an exception cannot throw
};

/// An array has a dtype that the operator does not take.
class TypeError : public std::invalid_argument, public Fault {
 public:
  explicit TypeError(const std::string& message)
      : invalid_argument(unmarked(message)), Fault(message) {}
};

/// A shape, count or setting is wrong.
class ValueError : public std::invalid_argument, public Fault {
 public:
  explicit ValueError(const std::string& message)
      : invalid_argument(unmarked(message)), Fault(message) {}
};

/// An index is out of range, and Context::check_indices is on.
class IndexError : public std::out_of_range, public Fault {
 public:
  explicit IndexError(const std::string& message)
      : out_of_range(unmarked(message)), Fault(message) {}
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
