#include "runtime.h"

namespace nb = nanobind;

namespace pointkit::bindings {

Runtime::Runtime(nb::handle given) {
  if (!nb::isinstance<nb::tuple>(given)) {
    context_.threads = nb::cast<int>(given);
    return;
  }
  const auto parts = nb::borrow<nb::tuple>(given);
  context_.stream = static_cast<CUstream_st*>(PyLong_AsVoidPtr(parts[0].ptr()));
  context_.device_scratch = this;
  make_tensor_ = parts[1];
}

void* Runtime::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  const nb::gil_scoped_acquire gil;
  nb::object tensor = make_tensor_(bytes);
  void* data = PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr());
  tensors_.emplace_back(data, std::move(tensor));
  return data;
}

// PyTorch gives freed memory only to later work on the same stream.
void Runtime::do_deallocate(void* data, std::size_t /*bytes*/, std::size_t /*alignment*/) {
  const nb::gil_scoped_acquire gil;
  std::erase_if(tensors_, [&](const auto& held) { return held.first == data; });
}

}  // namespace pointkit::bindings
