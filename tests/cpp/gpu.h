#pragma once

#include <cstddef>

// The tests' own use of the CUDA runtime, on GPU 0 and its default stream.
namespace pointkit::test::gpu {

bool is_present();
void* allocate(std::size_t bytes);
void release(void* data);
void upload(const void* host, std::size_t bytes, void* data);
void download(const void* data, std::size_t bytes, void* host);

}  // namespace pointkit::test::gpu
