#pragma once

#include <cstddef>
#include <optional>

// The tests' own use of the CUDA runtime, on GPU 0 and its default stream.
namespace pointkit::test::gpu {

/// What the host has asked of the GPU so far, which only the emulator knows.
struct Tally {
  int waits;
  int sorts;
};
std::optional<Tally> tally();

/// Only the emulator can change its driver. Returns whether it did.
bool pretend_driver(int version);

bool is_present();
void* allocate(std::size_t bytes);
void release(void* data);
void upload(const void* host, std::size_t bytes, void* data);
void download(const void* data, std::size_t bytes, void* host);

}  // namespace pointkit::test::gpu
