#include "runtime/cpu/scratch.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace pointkit::cpu {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;
constexpr std::size_t kSmallestStep = 1024;
constexpr std::size_t kCacheBytes = std::size_t{1} << 30U;
constexpr std::size_t kReclaimableBytes = std::size_t{32} << 20U;
constexpr std::size_t kCacheBlocks = 64;

// Eight sizes to each doubling, so that batches of slightly different size share their blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, kSmallestStep);
  return (std::max<std::size_t>(bytes, 1) + step - 1) & -step;
}

// Cached blocks count against `ulimit -v` and `-d`, and other allocators cannot ask for them back.
std::size_t cache_capacity() {
  constexpr rlim_t kShareOfLimit = 16;
  std::size_t capacity = kCacheBytes;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit = {};
    getrlimit(resource, &limit);
    capacity = std::min<std::size_t>(capacity, limit.rlim_cur / kShareOfLimit);
  }
  return capacity;
}

/// Null if there is no room.
void* fresh_block(std::size_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

struct Block {
  void* data;
  std::size_t bytes;
};

class BlockCache final : public std::pmr::memory_resource {
 public:
  BlockCache() {
    blocks_.reserve(kCacheBlocks + 1);
    const auto unlock = [] { mutex_.unlock(); };
    pthread_atfork([] { mutex_.lock(); }, unlock, unlock);
  }

 private:
  void* take(std::vector<Block>::iterator block) {
    void* data = block->data;
    bytes_ -= block->bytes;
    blocks_.erase(block);
    return data;
  }

  void shrink_to(std::size_t bytes) {
    while (bytes_ > bytes || blocks_.size() > kCacheBlocks) std::free(take(blocks_.begin()));
  }

  void* do_allocate(std::size_t wanted, std::size_t /*alignment*/) override {
    const std::size_t bytes = size_class(wanted);
    const std::scoped_lock lock(mutex_);
    const auto newest = std::ranges::find(blocks_.rbegin(), blocks_.rend(), bytes, &Block::bytes);
    if (newest != blocks_.rend()) return take(std::prev(newest.base()));

    if (bytes >= kHugePage) {  // asking is too slow for each tiny call
      capacity_ = cache_capacity();
      shrink_to(capacity_);
    }
    if (void* data = fresh_block(bytes > capacity_ ? wanted : bytes)) return data;
    shrink_to(0);
    if (void* data = fresh_block(wanted)) return data;
    throw std::bad_alloc();
  }

  void do_deallocate(void* data, std::size_t wanted, std::size_t /*alignment*/) override {
    const std::size_t bytes = size_class(wanted);
    const std::scoped_lock lock(mutex_);
    if (bytes > capacity_ || malloc_usable_size(data) < bytes) return std::free(data);
#ifdef MADV_FREE
    // The pages stay mapped, unless the system runs short of memory and takes them back.
    if (bytes >= kReclaimableBytes) madvise(data, bytes, MADV_FREE);
#endif
    blocks_.push_back({data, bytes});
    bytes_ += bytes;
    shrink_to(capacity_);
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  static inline std::mutex mutex_;
  std::vector<Block> blocks_;  // oldest first
  std::size_t bytes_ = 0;
  std::size_t capacity_ = cache_capacity();
};

}  // namespace

std::pmr::memory_resource* default_scratch() {
  static auto* cache = new BlockCache;  // never destroyed: a thread may be in a call at exit
  return cache;
}

}  // namespace pointkit::cpu
