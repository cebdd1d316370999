#include "cpu/scratch.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

namespace pointkit::cpu {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;
constexpr std::size_t kSmallestCached = std::size_t{64} << 10U;  // malloc reuses smaller ones well
constexpr std::size_t kCacheBytes = std::size_t{128} << 20U;
constexpr std::size_t kCacheBlocks = 16;

// Eight sizes to each doubling, so that batches of slightly different size share their blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, kCacheLine);
  return (std::max<std::size_t>(bytes, 1) + step - 1) / step * step;
}

struct Block {
  void* data = nullptr;
  std::size_t bytes = 0;
};

class BlockCache final : public std::pmr::memory_resource {
 public:
  ~BlockCache() override {
    for (const Block& block : blocks_) std::free(block.data);
  }

 private:
  void* do_allocate(std::size_t wanted, std::size_t alignment) override {
    const std::size_t bytes = size_class(wanted);
    for (Block& block : blocks_) {
      if (block.bytes == bytes) return std::exchange(block, {}).data;
    }
    const bool huge = bytes >= kHugePage;
    void* data = nullptr;
    if (posix_memalign(&data, huge ? kHugePage : alignment, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (huge) madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return data;
  }

  void do_deallocate(void* data, std::size_t wanted, std::size_t /*alignment*/) override {
    const std::size_t bytes = size_class(wanted);
    if (bytes < kSmallestCached || bytes > kCacheBytes) {
      std::free(data);
      return;
    }
    // Newest first; whatever is pushed past the last slot or the byte limit is freed.
    Block carried = {data, bytes};
    std::size_t kept = 0;
    for (Block& block : blocks_) {
      kept += carried.bytes;
      if (kept > kCacheBytes) std::free(std::exchange(carried, {}).data);
      std::swap(block, carried);
    }
    std::free(carried.data);
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::array<Block, kCacheBlocks> blocks_;
};

}  // namespace

std::pmr::memory_resource* default_scratch() {
  thread_local BlockCache cache;
  return &cache;
}

}  // namespace pointkit::cpu
