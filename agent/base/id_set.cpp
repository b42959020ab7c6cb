#include "agent/base/id_set.hpp"

#include <bit>
#include <limits>

#include "agent/base/text.hpp"

namespace nodeward {
namespace {

constexpr int kWordBits = std::numeric_limits<IdSet::Word>::digits;

std::size_t word_of(int id) { return static_cast<std::size_t>(id / kWordBits); }
IdSet::Word bit_of(int id) { return IdSet::Word{1} << (id % kWordBits); }

}  // namespace

IdSet::IdSet(std::initializer_list<int> ids) {
  for (const int id : ids) add(id);
}

IdSet IdSet::from_words(std::span<const Word> words) {
  while (!words.empty() && words.back() == 0) words = words.first(words.size() - 1);
  IdSet set;
  set.words_.assign(words.begin(), words.end());
  return set;
}

Result<IdSet> IdSet::parse(std::string_view list) {
  IdSet set;
  while (!list.empty()) {
    const std::string_view piece = trim(take_until(list, ','));
    const std::size_t dash = piece.find('-');
    const auto first = parse_integer<int>(piece.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_integer<int>(piece.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kMaxIds) {
      return fail("{} is not a number below {}, nor a range such as 4-7", quote(piece), kMaxIds);
    }
    // Whole words at a time, so that a long list of wide ranges costs no more than its length.
    for (int id = *first; id <= *last;) {
      set.add(id);
      const bool whole_word = id % kWordBits == 0 && *last - id >= kWordBits - 1;
      if (whole_word) set.words_[word_of(id)] = ~Word{0};
      id += whole_word ? kWordBits : 1;
    }
  }
  return set;
}

void IdSet::add(int id) {
  if (words_.size() <= word_of(id)) words_.resize(word_of(id) + 1);
  words_[word_of(id)] |= bit_of(id);
}

IdSet& IdSet::operator|=(const IdSet& other) {
  if (words_.size() < other.words_.size()) words_.resize(other.words_.size());
  for (std::size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  return *this;
}

IdSet IdSet::operator&(const IdSet& other) const { return *this - (*this - other); }

IdSet IdSet::operator-(const IdSet& other) const {
  IdSet rest = *this;
  for (std::size_t i = 0; i < std::min(words_.size(), other.words_.size()); ++i)
    rest.words_[i] &= ~other.words_[i];
  rest.drop_empty_words();
  return rest;
}

bool IdSet::has(int id) const {
  return id >= 0 && word_of(id) < words_.size() && (words_[word_of(id)] & bit_of(id)) != 0;
}

std::vector<int> IdSet::ids() const {
  std::vector<int> ids;
  for (std::size_t i = 0; i < words_.size(); ++i) {
    for (Word word = words_[i]; word != 0; word &= word - 1)
      ids.push_back(static_cast<int>(i) * kWordBits + std::countr_zero(word));
  }
  return ids;
}

std::string IdSet::ranges() const {
  std::string text;
  for (const int id : ids()) {
    if (!has(id - 1)) {
      text.append(text.empty() ? "" : ",").append(std::to_string(id));
    } else if (!has(id + 1)) {
      text.append("-").append(std::to_string(id));
    }
  }
  return text;
}

std::string IdSet::list() const {
  std::string text;
  for (const int id : ids()) text.append(text.empty() ? "" : ",").append(std::to_string(id));
  return text;
}

void IdSet::drop_empty_words() {
  while (!words_.empty() && words_.back() == 0) words_.pop_back();
}

}  // namespace nodeward
