#include "agent/lsf/config/host_choice.hpp"

#include "agent/base/text.hpp"

namespace nodeward::config {
namespace {

struct ChoiceWord {
  std::string name;
  bool excludes = false;
  HostChoice choice{.is_chosen = true};
};

Result<ChoiceWord> parse_choice_word(std::string_view text) {
  ChoiceWord word{.excludes = text.starts_with('~')};
  if (word.excludes) text.remove_prefix(1);
  const auto take_mark = [&] {
    if (!text.ends_with('!')) return;
    word.choice.is_first = true;
    text.remove_suffix(1);
  };
  take_mark();
  if (const std::size_t plus = text.find('+'); plus != std::string_view::npos) {
    const std::string_view level = text.substr(plus + 1);
    const auto preference = level.empty() ? 1 : parse_integer<int>(level);
    if (preference < 0) return fail("expected a whole number after `+`");
    word.choice.preference = *preference;
    text = text.substr(0, plus);
    take_mark();
  }
  if (text.empty() || text.starts_with('~')) return fail("expected a host name");
  word.name = text;
  return word;
}

class Chooser {
 public:
  Chooser(const syntax::NamedHostSets& named, std::span<const std::string> known)
      : named_(named), hosts_(known), choices_(known.size()), excluded_(known.size()) {}

  // False if the word means nothing.
  Result<bool> add(std::string_view text) {
    ChoiceWord word = NW_TRY(parse_choice_word(text).within(quote(text)));
    word.name = lower(word.name);
    if (!word.excludes) only_excludes_ = false;
    if (word.name == "others" && !word.excludes) others_ = word.choice;
    if (word.name == "others" || word.name == "none") return true;

    // A snapshot's names may hold characters that a list's syntax does not allow.
    const auto named = named_.find(word.name);
    const bool is_a_name = hosts_.has_exactly(word.name);
    const syntax::SharedHostSet set = named != named_.end() && named->second ? named->second
                                      : is_a_name && word.name != "all"
                                          ? syntax::HostSet::of_names({&word.name, 1})
                                          : NW_TRY(syntax::HostSet::parse(word.name, named_, budget_));
    bool is_meaningful = word.name == "all" || named_.contains(word.name);
    for (const std::size_t i : hosts_.members(*set)) {
      is_meaningful = true;
      if (word.excludes) excluded_[i] = true;
      choices_[i] = {.is_chosen = true,
                     .preference = std::max(choices_[i].preference, word.choice.preference),
                     .is_first = choices_[i].is_first || word.choice.is_first};
    }
    return is_meaningful;
  }

  std::vector<HostChoice> finish() && {
    if (only_excludes_) others_.is_chosen = true;
    for (std::size_t i = 0; i < choices_.size(); ++i) {
      if (!choices_[i].is_chosen) choices_[i] = others_;
      if (excluded_[i]) choices_[i] = {};
    }
    return std::move(choices_);
  }

 private:
  const syntax::NamedHostSets& named_;
  syntax::HostFinder hosts_;
  std::vector<HostChoice> choices_;
  std::vector<bool> excluded_;
  HostChoice others_;
  syntax::HostBudget budget_;
  bool only_excludes_ = true;
};

}  // namespace

Result<std::vector<HostChoice>> choose_hosts(std::string_view list, const syntax::NamedHostSets& named,
                                             std::span<const std::string> known, bool strict,
                                             std::size_t max_words) {
  const std::vector<std::string_view> all_words = words(list);
  if (all_words.size() > max_words)
    return fail("more than {} names in a host list; use a range or a host group", max_words);
  if (list == "all" || list == "none")
    return std::vector(known.size(), HostChoice{.is_chosen = list == "all"});
  Chooser chooser{named, known};
  for (const std::string_view word : all_words) {
    const Result<bool> is_meaningful = chooser.add(word);
    if (strict && (!is_meaningful || !*is_meaningful))
      return fail("{}: Bad host name, host group name or cluster name", printable(word));
    if (!is_meaningful) return is_meaningful.error();
  }
  return std::move(chooser).finish();
}

}  // namespace nodeward::config
