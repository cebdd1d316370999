#include "engines/sort/cuda/keys.cuh"
#include "engines/sort/cuda/runs.cuh"

// One stable sort for each word of the keys, from the least significant up. A running sum of the
// places where a key changes then numbers the runs.
namespace pointkit::cuda {
namespace {

struct RunOutputs {
  std::int64_t entry_count;
  std::uint32_t* entries;
  std::uint32_t* rows;
  std::uint32_t* starts;
  std::uint32_t* count;
};

// Leaves a flag for each change in `rows`, and in `count` whether the last run counts.
template <class Key>
void sort_and_flag(const Gpu& gpu, const std::vector<KeyWord>& words, const Survey& survey,
                   const Runs::PackKeys& pack, const RunOutputs& out) {
  const std::int64_t count = out.entry_count;
  SortablePairs<Key> pairs(gpu, count);
  std::uint32_t* order = pairs.values();
  for_each(gpu, count,
           [=] __device__(std::int64_t i) { order[i] = static_cast<std::uint32_t>(i); });
  const DType key_dtype = sizeof(Key) == 8 ? DType::int64 : DType::int32;
  for (auto word = survey.needs_sort ? std::ssize(words) - 1 : 0; word >= 0; --word) {
    pack({words[word], count, pairs.values(), {pairs.keys(), key_dtype}});
    if (survey.needs_sort) pairs.sort(words[word].bits);
  }
  order = pairs.values();
  const Key* keys = pairs.keys();
  const bool drops = survey.drops;
  const std::uint64_t dropped = words[0].all_ones();
  for_each(gpu, count, [=] __device__(std::int64_t i) {
    out.entries[i] = order[i];
    out.rows[i] = i > 0 && keys[i] != keys[i - 1] ? 1 : 0;
    if (i == count - 1) *out.count = drops && keys[i] == dropped ? 0 : 1;
  });
  for (std::size_t word = 1; word < words.size(); ++word) {
    pack({words[word], count, order, {keys, key_dtype}});
    for_each(gpu, count, [=] __device__(std::int64_t i) {
      if (i > 0 && keys[i] != keys[i - 1]) out.rows[i] = 1;
    });
  }
}

void number_runs(const Gpu& gpu, const RunOutputs& out) {
  accumulate(gpu, out.rows, out.entry_count);
  for_each(gpu, out.entry_count, [=] __device__(std::int64_t i) {
    const std::uint32_t run = out.rows[i];
    if (i == 0 || run != out.rows[i - 1]) out.starts[run] = static_cast<std::uint32_t>(i);
    if (i < out.entry_count - 1) return;
    out.starts[run + 1] = static_cast<std::uint32_t>(out.entry_count);
    *out.count += run;
  });
}

}  // namespace

Runs::Runs(const Gpu& gpu, std::int64_t entry_count, const Survey& survey, const PackKeys& pack)
    : gpu_(gpu),
      entries_(gpu, entry_count),
      rows_(gpu, entry_count),
      starts_(gpu, entry_count + 1),
      count_(gpu, 1),
      arrays_{entry_count, 0, rows_.data(), entries_.data(), starts_.data()} {
  if (entry_count == 0) return;
  const RunOutputs out = {entry_count, entries_.data(), rows_.data(), starts_.data(),
                          count_.data()};
  const std::vector<KeyWord> words = plan_words(survey.columns, 64);
  const auto sort =
      words[0].bits <= 32 ? sort_and_flag<std::uint32_t> : sort_and_flag<std::uint64_t>;
  sort(gpu, words, survey, pack, out);
  number_runs(gpu, out);
}

std::int64_t Runs::wait_for_count() {
  if (arrays_.entry_count > 0) arrays_.row_count = count_.read(0);
  return arrays_.row_count;
}

void Runs::write_inverse(const View& inverse) const {
  const SortedEntries::Arrays sorted = arrays_;
  const Integers to(inverse);
  for_each(gpu_, sorted.entry_count, [=] __device__(std::int64_t i) {
    to.set(sorted.entries[i], sorted.row_at(i) < sorted.row_count ? sorted.row_at(i) : -1);
  });
}

void Runs::write_sizes(const View& sizes) const {
  const SortedEntries::Arrays sorted = arrays_;
  const Integers to(sizes);
  for_each(gpu_, sorted.row_count,
           [=] __device__(std::int64_t run) { to.set(run, sorted.positions_of(run).size()); });
}

void Runs::write_first_entries(const View& first) const {
  const SortedEntries::Arrays sorted = arrays_;
  const Integers to(first);
  for_each(gpu_, sorted.row_count,
           [=] __device__(std::int64_t run) { to.set(run, sorted.first_entry(run)); });
}

void Runs::write_first_rows(const ConstView& x, const View& rows) const {
  if (rows.size() == 0) return;
  const SortedEntries::Arrays sorted = arrays_;
  const AnyElements from(x);
  const AnyElements to(rows);
  const Divisor width(rows.size() / sorted.row_count);
  for_each(gpu_, rows.size(), [=] __device__(std::int64_t i) {
    std::int64_t run = i;
    const std::int64_t column = width.peel(run);
    to.set(i, from[sorted.first_entry(run) * width.value() + column]);
  });
}

void Runs::merge(const Merge& merge) const {
  if (merge.out.size() == 0) return;
  reduce_rows(gpu_, arrays_, merge.values, merge.reduce, merge.out, merge.winners);
}

}  // namespace pointkit::cuda
