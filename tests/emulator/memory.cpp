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

cudaError_t cudaMallocAsync(void** data, std::size_t bytes, cudaStream_t /*stream*/) {
  if (posix_memalign(data, kAlignment, bytes) != 0) return cudaErrorMemoryAllocation;
  allocations()[*data] = bytes;
  std::memset(*data, kJunk, bytes);
  ASAN_POISON_MEMORY_REGION(*data, bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t /*stream*/) {
  allocations().erase(data);
  std::free(data);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* data, int byte, std::size_t bytes, cudaStream_t /*stream*/) {
  const emulator::DeviceAccess access;
  std::memset(data, byte, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t /*stream*/) {
  const emulator::DeviceAccess access;
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}
