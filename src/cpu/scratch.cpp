#include "cpu/scratch.h"

#include <sys/mman.h>

#include <algorithm>

#include <bit>
#include <cstdlib>
#include <vector>

namespace pointkit::cpu {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;
constexpr std::size_t kSmallestStep = 1024;
constexpr std::size_t kCacheBytes = std::size_t{1} << 30U;
constexpr std::size_t kReclaimableBytes = std::size_t{32} << 20U;
constexpr std::size_t kCacheBlocks = 32;

// Eight sizes to each doubling, so that batches of slightly different size share their blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, kSmallestStep);
  return (std::max<std::size_t>(bytes, 1) + step - 1) & -step;
}

struct Block {
  void* data;
  std::size_t bytes;
};

class BlockCache final : public std::pmr::memory_resource {
 public:
  BlockCache() { blocks_.reserve(kCacheBlocks + 1); }
  ~BlockCache() override {
    for (const Block& block : blocks_) std::free(block.data);
  }

 private:
  void* take(std::vector<Block>::iterator block) {
    void* data = block->data;
    bytes_ -= block->bytes;
    blocks_.erase(block);
    return data;
  }

  void* do_allocate(std::size_t wanted, std::size_t /*alignment*/) override {
    const std::size_t bytes = size_class(wanted);
    const auto newest = std::ranges::find(blocks_.rbegin(), blocks_.rend(), bytes, &Block::bytes);
    if (newest != blocks_.rend()) return take(std::prev(newest.base()));

    const bool huge = bytes >= kHugePage;
    void* data = nullptr;
    if (posix_memalign(&data, huge ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (huge) madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return data;
  }

  void do_deallocate(void* data, std::size_t wanted, std::size_t /*alignment*/) override {
    const std::size_t bytes = size_class(wanted);
    if (bytes > kCacheBytes) return std::free(data);
#ifdef MADV_FREE
    // The pages stay mapped, unless the system runs short of memory and takes them back.
    if (bytes >= kReclaimableBytes) madvise(data, bytes, MADV_FREE);
#endif
    blocks_.push_back({data, bytes});
    bytes_ += bytes;
    while (bytes_ > kCacheBytes || blocks_.size() > kCacheBlocks) std::free(take(blocks_.begin()));
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::vector<Block> blocks_;  // oldest first
  std::size_t bytes_ = 0;
};

}  // namespace

std::pmr::memory_resource* default_scratch() {
  thread_local BlockCache cache;
  return &cache;
}

}  // namespace pointkit::cpu
