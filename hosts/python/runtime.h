#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <memory_resource>
#include <optional>
#include <utility>
#include <vector>

#include "pointkit/context.h"

namespace pointkit::python {

/// GPU memory from PyTorch's allocator. It is made and destroyed with the GIL, and used without.
class TensorMemory final : public std::pmr::memory_resource {
 public:
  /// @param make_tensor from a number of bytes to a tensor of them
  /// @param keeps_all   whether memory goes back only at the end, so that freeing needs no GIL
  TensorMemory(nanobind::object make_tensor, bool keeps_all)
      : make_tensor_(std::move(make_tensor)), keeps_all_(keeps_all) {}

  /// Calls `function(tensor)` for each.
  void for_each_tensor(nanobind::handle function) const;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* data, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  nanobind::object make_tensor_;
  bool keeps_all_;
  std::vector<std::pair<void*, nanobind::object>> tensors_;
};

/// Where a call runs, from Python: a number of threads (0 for the default), or for a GPU a tuple of
/// a stream's address, TensorMemory's function, and one that keeps a tensor for that stream.
class Runtime {
 public:
  explicit Runtime(nanobind::handle given);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() = default;

  [[nodiscard]] const Context& context() const { return context_; }

  /// For an Index. Null on the CPU.
  [[nodiscard]] std::shared_ptr<TensorMemory> lasting_memory() const;
  /// Keeps such memory from being reused before the work of this call is done.
  void use(const TensorMemory& memory) const;

 private:
  nanobind::handle given_;
  Context context_;
  std::optional<TensorMemory> scratch_;
};

}  // namespace pointkit::python
