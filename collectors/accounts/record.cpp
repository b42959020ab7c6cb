#include "collectors/accounts/record.hpp"

#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"

namespace nodeward::accounts {
namespace {

constexpr std::string_view kFirstWords = "nodeward-account ";
constexpr std::string_view kVersion = "1";

std::string last_line_for(std::string_view text) { return formatted("sum\t{:016x}\n", stable_hash(text)); }

class Fields {
 public:
  explicit Fields(std::string_view line) : rest_(line) {}

  std::string text() { return printable(take_until(rest_, '\t')); }
  double number(double most = 1e13) {
    const double value = parse_number(take_until(rest_, '\t')).value_or(-1);
    are_good_ &= value >= 0 && value <= most;
    return are_good_ ? value : 0;
  }
  [[nodiscard]] bool are_good() const { return are_good_; }

 private:
  std::string_view rest_;
  bool are_good_ = true;
};

void read_episode(Fields& fields, Account& account) {
  const auto* const cause = std::ranges::find(kCauseNames, fields.text());
  Episode episode{static_cast<Cause>(cause - kCauseNames.begin()),
                  fields.text(),
                  fields.text(),
                  parse_integer<uid_t>(fields.text()),
                  fields.number(),
                  fields.number(),
                  fields.number(),
                  fields.number(),
                  fields.number()};
  if (cause != kCauseNames.end()) account.episodes.push_back(std::move(episode));
}

void read_line(Fields& fields, Account& account) {
  const std::string name = fields.text();
  if (name == "job") {
    account.job = fields.text();
    account.user = static_cast<uid_t>(fields.number(UINT32_MAX));
    account.slots = static_cast<int>(fields.number(1e6));
    account.host = fields.text();
    account.boot_id = fields.text();
  } else if (name == "life") {
    account.started_ms = static_cast<std::int64_t>(fields.number());
    account.seconds = fields.number(1e10);
    account.has_ended = fields.number(1) > 0;
    account.slice_seconds = fields.number(1e10);
  } else if (name == "slice") {
    Times& slice = account.slices.emplace_back();
    for (double* time : {&slice.seen, &slice.idle, &slice.suspended}) *time = fields.number();
    for (double& time : slice.work) time = fields.number();
  } else if (name == "episode") {
    read_episode(fields, account);
  } else if (name == "unseen") {
    account.unseen.insert(fields.text());
  }
}

}  // namespace

std::string to_record(const Account& account) {
  // Thousandths are enough, and a tiny number would be a long one.
  const auto brief = [](double value) { return formatted("\t{:.5g}", value < 0.0005 ? 0 : value); };
  std::string text = formatted("{}{}\njob\t{}\t{}\t{}\t{}\t{}\nlife\t{}\t{:.3f}\t{:d}\t{}\n", kFirstWords,
                               kVersion, printable(account.job), account.user, account.slots,
                               printable(account.host), printable(account.boot_id), account.started_ms,
                               account.seconds, account.has_ended ? 1 : 0, account.slice_seconds);
  for (const Times& slice : account.slices) {
    text += "slice" + brief(slice.seen) + brief(slice.idle) + brief(slice.suspended);
    for (const double time : slice.work) text += brief(time);
    text += '\n';
  }
  for (const std::string& word : account.unseen) text += formatted("unseen\t{}\n", word);
  std::vector<Episode> episodes = account.episodes;
  std::ranges::stable_sort(episodes, std::greater{}, &Episode::lost);
  for (const Episode& each : episodes) {
    const std::string line = formatted(
        "episode\t{}\t{}\t{}\t{}{}{}{}\t{:.1f}\t{:.1f}\n", kCauseNames[static_cast<std::size_t>(each.cause)],
        each.subject, each.culprit, each.culprit_user ? std::to_string(*each.culprit_user) : "",
        brief(each.lost), brief(each.level), brief(each.detail), each.from, each.to);
    if (text.size() + line.size() + last_line_for("").size() <= kLargestRecordBytes) text += line;
  }
  return text + last_line_for(text);
}

Result<Account> parse_record(std::string_view text) {
  const Error damaged{"it is damaged"};
  std::string_view lines = text.substr(0, text.size() - std::min(text.size(), last_line_for("").size()));
  const bool is_whole = text.ends_with(last_line_for(lines));
  const std::string_view first = take_until(lines, '\n');
  const std::string_view version = first.substr(std::min(first.size(), kFirstWords.size()));
  if (first.starts_with(kFirstWords) && is_digits(version) && version != kVersion)
    return fail("it has version {}, and this release reads version {}", quote(version), kVersion);
  if (!is_whole || !first.starts_with(kFirstWords)) return damaged;
  Account account;
  while (!lines.empty()) {
    Fields fields{take_until(lines, '\n')};
    read_line(fields, account);
    if (!fields.are_good()) return damaged;
  }
  if (account.job.empty() || account.slice_seconds < 0.001 || account.slices.size() > Account::kMaxSlices)
    return damaged;
  return account;
}

}  // namespace nodeward::accounts
