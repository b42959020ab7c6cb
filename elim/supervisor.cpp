#include "elim/supervisor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::elim {
namespace {

constexpr Duration kTimeToStop = std::chrono::milliseconds{500};

}  // namespace

// Every release holds the name of kSupervisedVariable in its bytes, and other programs have no reason to.
bool is_nodeward(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 16384> chunk;
  constexpr auto kStep = static_cast<off_t>(chunk.size() - kSupervisedVariable.size());
  for (off_t at = 0; at < static_cast<off_t>(64 * kMiB); at += kStep) {
    const ssize_t count = ::pread(file.get(), chunk.data(), chunk.size(), at);
    if (count <= 0) break;
    const std::string_view bytes{chunk.data(), static_cast<std::size_t>(count)};
    if (at == 0 && !bytes.starts_with("\177ELF")) break;
    if (bytes.find(kSupervisedVariable) != std::string_view::npos) return true;
  }
  return false;
}

std::vector<std::string> find_siblings(const std::string& directory) {
  std::vector<std::string> programs;
  for (const std::string& name : list_directory(directory)) {
    const std::string path = formatted("{}/{}", directory, name);
    struct stat status {};
    if (name.starts_with("elim.") && ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        ::access(path.c_str(), X_OK) == 0 && !is_nodeward(path)) {
      programs.push_back(path);
    }
  }
  return programs;
}

Supervisor::Supervisor(const std::vector<std::string>& programs, SiblingRules rules, const Lim& lim)
    : rules_(std::move(rules)), lim_(lim.kind) {
  // ELIMs written for IBM's LIM rely on both variables; the open LIMs lack one and may garble the other.
  rules_.abort_status = lim.abort_status.value_or(kUsualAbortStatus);
  rules_.environment.set("ELIM_ABORT_VALUE", std::to_string(rules_.abort_status));
  if (lim.asked) rules_.environment.set("LSF_RESOURCES", join(*lim.asked, " "));
  rules_.environment.set(kSupervisedVariable, "1");
  for (const std::string& program : programs) siblings_.emplace_back(program, rules_);
}

Supervisor::~Supervisor() {
  for (const Sibling& sibling : siblings_) sibling.ask_to_stop();
  const TimePoint limit = Clock::now() + kTimeToStop;
  while (std::ranges::any_of(siblings_, &Sibling::is_running) && Clock::now() < limit) ::usleep(5000);
}

bool Supervisor::advance(TimePoint now) {
  bool changed = false;
  for (Sibling& sibling : siblings_) changed |= sibling.advance(now);
  return changed;
}

void Supervisor::add_descriptors(std::vector<pollfd>& descriptors, TimePoint now) const {
  for (const Sibling& sibling : siblings_) descriptors.push_back({sibling.descriptor(now), POLLIN, 0});
}

TimePoint Supervisor::deadline(TimePoint now) const {
  TimePoint earliest = TimePoint::max();
  for (const Sibling& sibling : siblings_) earliest = std::min(earliest, sibling.deadline(now));
  return earliest;
}

std::vector<Pair> Supervisor::merged_with(std::vector<Pair> pairs) const {
  const auto rank = [](const Sibling::ReportedValue* value) {
    return std::pair{value->text.has_value(), value->reported};
  };
  std::map<std::string_view, const Sibling::ReportedValue*> best;
  for (const Sibling& sibling : siblings_) {
    for (const auto& [name, value] : sibling.values()) {
      const Sibling::ReportedValue*& so_far = best.emplace(name, &value).first->second;
      if (rank(&value) > rank(so_far)) so_far = &value;
    }
  }
  // Our own values were sampled for this very line, so they are the latest.
  for (Pair& own : pairs) {
    const auto rival = best.extract(own.name);
    if (!rival) continue;
    rules_.warn(
        formatted("another ELIM reports {} too; its value is used only while ours is unknown", own.name));
    if (own.value == kUnknownValue) own.value = rival.mapped()->text.value_or(own.value);
  }
  for (const auto& [name, value] : best) {
    pairs.push_back({std::string{name}, value->text.value_or(std::string{
                                            withdrawal_value(describe_resource(rules_.site, name), lim_)})});
  }
  return pairs;
}

bool Supervisor::is_finished() const { return std::ranges::all_of(siblings_, &Sibling::has_aborted); }

}  // namespace nodeward::elim
