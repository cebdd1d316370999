#include "engines/sort/keys.h"

#include <algorithm>

namespace pointkit {

std::vector<KeyWord> plan_words(std::span<const Span<std::uint64_t>> columns, int word_bits) {
  std::vector<KeyWord> words(1);
  for (std::int32_t column = 0; column < std::ssize(columns); ++column) {
    const std::uint64_t low = columns[column].low;
    int unplaced = key_bits(columns[column]);
    while (unplaced > 0) {
      if (words.back().bits == word_bits) words.emplace_back();
      KeyWord& word = words.back();
      const int taken = std::min(unplaced, word_bits - word.bits);
      unplaced -= taken;
      for (KeyField& earlier : std::span(word.fields).first(word.field_count))
        earlier.left += taken;
      word.fields[word.field_count++] = {low, column, static_cast<std::uint8_t>(unplaced), 0};
      word.bits += taken;
    }
  }
  return words;
}

}  // namespace pointkit
