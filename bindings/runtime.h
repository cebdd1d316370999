#pragma once

#include <nanobind/nanobind.h>

#include <memory_resource>
#include <utility>
#include <vector>

#include "pointkit/context.h"

namespace pointkit::bindings {

/// Where a call runs, from Python: a number of threads (0 for the default), or for a GPU a tuple of
/// a stream's address and a function from a number of bytes to a tensor of them.
class Runtime final : private std::pmr::memory_resource {
 public:
  explicit Runtime(nanobind::handle given);

  [[nodiscard]] const Context& context() const { return context_; }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* data, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  Context context_;
  nanobind::object make_tensor_;
  std::vector<std::pair<void*, nanobind::object>> tensors_;
};

}  // namespace pointkit::bindings
