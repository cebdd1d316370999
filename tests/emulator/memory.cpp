#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <map>

namespace {

constexpr int kJunk = 0xA5;
constexpr std::size_t kAlignment = 256;

std::map<void*, std::size_t>& allocations() {
  static std::map<void*, std::size_t> sizes;
  return sizes;
}

}  // namespace

emulator::DeviceAccess::DeviceAccess() {
  for (const auto& [data, bytes] : allocations()) ASAN_UNPOISON_MEMORY_REGION(data, bytes);
}

emulator::DeviceAccess::~DeviceAccess() {
  for (const auto& [data, bytes] : allocations()) ASAN_POISON_MEMORY_REGION(data, bytes);
}

cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  if (posix_memalign(data, kAlignment, bytes) != 0) return cudaErrorMemoryAllocation;
  allocations()[*data] = bytes;
  std::memset(*data, kJunk, bytes);
  ASAN_POISON_MEMORY_REGION(*data, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  allocations().erase(data);
  std::free(data);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** data, std::size_t bytes, cudaStream_t stream) {
  const cudaError_t status = emulator::queue(stream, 0);
  return status == cudaSuccess ? cudaMalloc(data, bytes) : status;
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  if (emulator::queue(stream, 0) != cudaSuccess) std::abort();  // a destructor ignores the status
  return cudaFree(data);
}

cudaError_t cudaMemsetAsync(void* data, int byte, std::size_t bytes, cudaStream_t stream) {
  const emulator::DeviceAccess access;
  std::memset(data, byte, bytes);
  return emulator::queue(stream, 1);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  const emulator::DeviceAccess access;
  std::memcpy(to, from, bytes);
  return emulator::queue(stream, 1);
}
