#include "runtime.h"

#include "interpreter.h"

namespace nb = nanobind;

namespace pointkit::python {

Runtime::Runtime(nb::handle given) : given_(given) {
  if (!nb::isinstance<nb::tuple>(given)) {
    context_.threads = nb::cast<int>(given);
    context_.is_interrupted = has_signal_raised;
    return;
  }
  const auto parts = nb::borrow<nb::tuple>(given);
  context_.stream = static_cast<CUstream_st*>(PyLong_AsVoidPtr(parts[0].ptr()));
  context_.device_scratch = &scratch_.emplace(parts[1], false);
}

std::shared_ptr<TensorMemory> Runtime::lasting_memory() const {
  return scratch_ ? std::make_shared<TensorMemory>(given_[1], true) : nullptr;
}

void Runtime::use(const TensorMemory& memory) const {
  if (scratch_) memory.for_each_tensor(given_[2]);
}

void TensorMemory::for_each_tensor(nb::handle function) const {
  for (const auto& [data, tensor] : tensors_) call_back(function, tensor);
}

void* TensorMemory::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  const WithGil gil;
  nb::object tensor = call_back(make_tensor_, nb::int_(bytes));
  void* data = PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr());
  tensors_.emplace_back(data, std::move(tensor));
  return data;
}

// PyTorch gives freed memory only to later work on the same stream.
void TensorMemory::do_deallocate(void* data, std::size_t /*bytes*/, std::size_t /*alignment*/) {
  if (keeps_all_) return;
  const WithGil gil;
  std::erase_if(tensors_, [&](const auto& held) { return held.first == data; });
}

}  // namespace pointkit::python
