#include "core/dispatch.h"
#include "ops/gather/cuda/group_tiles.cuh"
#include "ops/gather/cuda/groups.cuh"

namespace pointkit::cuda {
namespace {

struct SameRow {
  __device__ std::int64_t operator()(std::int64_t entry) const { return entry; }
};

struct ListedRow {
  Lookup lookup;
  bool repeats_first;

  __device__ std::int64_t operator()(std::int64_t entry) const {
    return repeats_first ? lookup.or_first(entry) : lookup[entry];
  }
};

template <class Word, class RowOf>
void to_groups(const Gpu& gpu, const Word* rows, const RowOf& row_of, const Groups& shape,
               Word* array) {
  Word* groups = array + shape.first_channel * shape.size;
  const GroupTiles<Word> tiles(shape, groups, rows);
  for_each_block(gpu, tiles.count(), sizeof(typename GroupTiles<Word>::Shared),
                 [=] __device__(std::int64_t tile) {
                   const auto corner = tiles.corner(tile);
                   tiles.find_rows(corner, row_of);
                   __syncthreads();
                   tiles.move_rows(corner, rows);
                   __syncthreads();
                   tiles.move_groups(corner, groups);
                 });
}

template <class Word>
void to_rows(const Gpu& gpu, const Word* array, const Groups& shape, Word* rows) {
  const Word* groups = array + shape.first_channel * shape.size;
  const GroupTiles<Word> tiles(shape, groups, rows);
  for_each_block(gpu, tiles.count(), sizeof(typename GroupTiles<Word>::Shared),
                 [=] __device__(std::int64_t tile) {
                   const auto corner = tiles.corner(tile);
                   tiles.find_rows(corner, SameRow{});
                   tiles.move_groups(corner, groups);
                   __syncthreads();
                   tiles.move_rows(corner, rows);
                 });
}

std::int64_t used_size(const Groups& groups) {
  return groups.count * groups.channels() * groups.size;
}

std::optional<Groups> unless_rows_already(const std::optional<Groups>& groups) {
  const bool is_rows =
      groups && groups->first_channel == 0 && (groups->all_channels == 1 || groups->size == 1);
  return is_rows ? std::nullopt : groups;
}

}  // namespace

void gather_groups(const Gpu& gpu, const void* rows, const Lookup& lookup, bool repeats_first,
                   const Groups& groups, Target out) {
  visit_width(out.dtype, [&]<class Word> {
    to_groups(gpu, static_cast<const Word*>(rows), ListedRow{lookup, repeats_first}, groups,
              out.as<Word>());
  });
}

AsRows::AsRows(const Gpu& gpu, const ConstView& array, const std::optional<Groups>& groups,
               bool is_read)
    : gpu_(gpu),
      array_{const_cast<void*>(array.data()), array.dtype()},
      groups_(unless_rows_already(groups)),
      copy_(gpu, groups_ ? used_size(*groups_) * size_of(array.dtype()) : 0),
      rows_(groups_ ? copy_.data() : array_.data, array.dtype(),
            {groups_ ? used_size(*groups_) : array.size()}, gpu.device()) {
  if (!groups_ || !is_read || rows_.size() == 0) return;
  visit_width(array.dtype(), [&]<class Word> {
    to_rows(gpu, array.data<Word>(), *groups_, rows_.mutable_data<Word>());
  });
}

void AsRows::write_back() const {
  if (!groups_ || rows_.size() == 0) return;
  visit_width(array_.dtype, [&]<class Word> {
    to_groups(gpu_, rows_.data<Word>(), SameRow{}, *groups_, array_.as<Word>());
  });
}

}  // namespace pointkit::cuda
