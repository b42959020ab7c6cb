// A set of the kernel's CPU or node numbers, of any size: cpu_set_t ends at 1023.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward {

inline constexpr int kMaxIds = 8192;  // the largest NR_CPUS that Linux can be built with

class IdSet {
 public:
  using Word = unsigned long;  // as in the kernel's masks

  IdSet() = default;
  IdSet(std::initializer_list<int> ids);
  static IdSet from_words(std::span<const Word> words);
  // "0-3,8". The empty text is the empty set.
  static Result<IdSet> parse(std::string_view list);

  void add(int id);
  IdSet& operator|=(const IdSet& other);
  [[nodiscard]] IdSet operator|(const IdSet& other) const { return IdSet{*this} |= other; }
  [[nodiscard]] IdSet operator&(const IdSet& other) const;
  [[nodiscard]] IdSet operator-(const IdSet& other) const;
  bool operator==(const IdSet&) const = default;

  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] bool has(int id) const;
  [[nodiscard]] bool includes(const IdSet& other) const { return (other - *this).empty(); }
  [[nodiscard]] bool overlaps(const IdSet& other) const { return !(*this & other).empty(); }
  [[nodiscard]] std::vector<int> ids() const;
  [[nodiscard]] std::span<const Word> words() const { return words_; }

  // "0-3,8", as the kernel writes it.
  [[nodiscard]] std::string ranges() const;
  // "0,1,2,3,8", as LSF writes it.
  [[nodiscard]] std::string list() const;

 private:
  void drop_empty_words();

  std::vector<Word> words_;  // the last is never zero
};

}  // namespace nodeward
