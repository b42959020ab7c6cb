#include "agent/ops/backends/lsf_output.hpp"

#include <array>
#include <cmath>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::backends::lsf {
namespace {

constexpr auto kJobStates = std::to_array<std::string_view>(
    {"PEND", "PROV", "PSUSP", "RUN", "USUSP", "SSUSP", "DONE", "EXIT", "UNKWN", "WAIT", "ZOMBI"});

Error puzzling(std::string_view line) { return fail("cannot understand {}", quote(trim(line))); }

Cells pair_up(std::string_view header, std::string_view row) {
  Cells cells;
  while (!trim(header).empty() && !trim(row).empty()) {
    const std::string_view column = take_word(header);
    cells.emplace(column, trim(header).empty() ? trim(row) : take_word(row));
  }
  return cells;
}

// The pieces of `text` that start with a line which begins with `opening`.
Result<std::vector<std::string_view>> split_blocks(std::string_view text, std::string_view opening) {
  text = trim(text);
  if (!text.starts_with(opening)) return puzzling(take_until(text, '\n'));
  std::vector<std::string_view> blocks;
  const std::string boundary = formatted("\n{}", opening);
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(boundary), text.size() - 1) + 1;
    blocks.push_back(text.substr(opening.size(), end - opening.size()));
    text.remove_prefix(end);
  }
  return blocks;
}

// The line that starts with `first_column`, paired with the next.
Cells row_below(std::string_view block, std::string_view first_column) {
  while (!block.empty()) {
    const std::string_view line = take_until(block, '\n');
    if (line.starts_with(first_column)) return pair_up(line, take_until(block, '\n'));
  }
  return {};
}

Result<int> count_in(Cells& cells, const std::string& column) {
  const auto count = parse_integer<int>(cells[column]);
  if (!count || *count < 0) return fail("cannot understand {} as {}", quote(cells[column]), column);
  return *count;
}

Result<BatchHost> parse_host(std::string_view block) {
  BatchHost host{.name = std::string{take_word(block)}};
  Cells cells = row_below(block, "STATUS ");
  const std::string& status = cells["STATUS"];
  host.status = placement::HostStatus::from_word(status);
  // A plain "closed" would hide whether an administrator did it.
  if (host.status == placement::HostStatus::other && !status.starts_with("closed_") && status != "unlicensed")
    return fail("cannot understand {} as the status of {}", quote(status), printable(host.name));
  host.is_up = status == "ok" || (status.starts_with("closed_") && status != "closed_LIM");
  if (cells["MAX"] != "-") host.slots = NW_TRY(count_in(cells, "MAX"));
  host.used_slots = NW_TRY(count_in(cells, "NJOBS"));
  host.running_slots = NW_TRY(count_in(cells, "RUN"));
  host.suspended_slots = NW_TRY(count_in(cells, "SSUSP"));
  host.suspended_slots += NW_TRY(count_in(cells, "USUSP"));

  if (const std::size_t at = block.find("ADMIN ACTION COMMENT"); at != std::string_view::npos) {
    std::string_view comment = block.substr(at);
    take_until(comment, ':');
    host.comment = join(words(comment), " ");
    block = block.substr(0, at);
  }
  for (std::string_view header; !block.empty();) {
    const std::string_view line = trim(take_until(block, '\n'));
    if (line.starts_with("Total ")) host.load.merge(pair_up(header, line.substr(5)));
    if (line.starts_with("loadSched")) host.thresholds.merge(pair_up(header, line.substr(9)));
    header = line;
  }
  return host;
}

// "4*a:b:b"
Result<std::map<std::string, int>> parse_execution_hosts(std::string_view text) {
  std::map<std::string, int> slots;
  for (std::string_view host : split(text, ':')) {
    const bool is_counted = host.find('*') != std::string_view::npos;
    const auto count = is_counted ? parse_integer<int>(take_until(host, '*')) : 1;
    if (!count || host.empty()) return puzzling(text);
    if (host != "-") slots[std::string{host}] += *count;
  }
  return slots;
}

// "[3]", from the JOB_NAME and all that follows it. Empty for a job that is no array's element.
std::string array_index_in(std::string_view name_and_time) {
  const std::size_t open = name_and_time.rfind('[');
  const std::size_t close = name_and_time.rfind("] ");
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return "";
  const std::string_view index = name_and_time.substr(open + 1, close - open - 1);
  return is_digits(index) ? formatted("[{}]", index) : "";
}

// The rest of the line that starts with `label`.
std::string value_after(std::string_view block, std::string_view label) {
  for (std::string_view line : split(block, '\n')) {
    if (trim(line).starts_with(label)) return std::string{trim(trim(line).substr(label.size()))};
  }
  return "";
}

void read_slot_limits(std::string_view block, Cells& statistics, QueuePolicy& queue) {
  const auto limit_to = [&](std::optional<int> slots) {
    if (slots && (!queue.max_slots || slots < queue.max_slots)) queue.max_slots = slots;
  };
  for (const char* column : {"MAX", "JL/U", "JL/H"}) limit_to(parse_integer<int>(statistics[column]));
  while (!block.empty()) {
    const std::vector<std::string_view> header = words(take_until(block, '\n'));
    if (header.empty() || (header.back() != "TASKLIMIT" && header.back() != "PROCLIMIT")) continue;
    // Its values end the next line: the maximum alone, or the minimum, the default and the maximum.
    std::vector<std::string_view> values = words(take_until(block, '\n'));
    values.erase(values.begin(), std::find_if_not(values.rbegin(), values.rend(), is_digits).base());
    if (values.size() > 1) queue.min_tasks = parse_integer<int>(values.front()).value_or(1);
    if (!values.empty()) limit_to(parse_integer<int>(values.back()));
  }
}

std::string objection_to(std::string_view queue) {
  const auto mentions = [&](std::string_view text) { return queue.find(text) != std::string_view::npos; };
  if (mentions("PREEMPTIVE")) return "preempts other jobs";
  if (mentions("reservation time")) return "reserves slots for pending jobs";
  if (mentions("\nRERUNNABLE") || mentions("\nREQUEUE_EXIT_VALUES")) return "requeues jobs";
  return "";
}

}  // namespace

Result<std::vector<Cells>> parse_columns(std::string_view text, std::string_view first_column) {
  const std::string_view header = take_until(text, '\n');
  if (!header.starts_with(first_column)) return puzzling(header);
  std::vector<Cells> rows;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) rows.push_back(pair_up(header, line));
  }
  return rows;
}

Result<std::vector<BatchHost>> parse_hosts(std::string_view text) {
  std::vector<BatchHost> hosts;
  for (const std::string_view block : NW_TRY(split_blocks(text, "HOST ")))
    hosts.push_back(NW_TRY(parse_host(block)));
  return hosts;
}

Result<std::vector<ListedJob>> parse_jobs(std::string_view text) {
  std::vector<ListedJob> jobs;
  for (Cells& row : NW_TRY(parse_columns(text, "JOBID "))) {
    if (!is_digits(row["JOBID"]) || !contains(kJobStates, row["STAT"]) || !row.contains("JOB_NAME"))
      return puzzling(formatted("{} {} {}", row["JOBID"], row["USER"], row["STAT"]));
    const std::string index = array_index_in(formatted("{} {}", row["JOB_NAME"], row["SUBMIT_TIME"]));
    ListedJob job{row["JOBID"] + index, row["USER"], row["STAT"], row["JOB_NAME"]};
    if (job.state != "PEND" && job.state != "PSUSP") {
      job.slots = NW_TRY(parse_execution_hosts(row["EXEC_HOST"]));
    } else if (row["EXEC_HOST"] != "-") {
      job.name = row["EXEC_HOST"];  // that column was blank
    }
    jobs.push_back(std::move(job));
  }
  return jobs;
}

bool lists_no_job(std::string_view message) { return trim(message) == "No unfinished job found"; }

bool finds_no_host(std::string_view message) {
  return trim(message).starts_with("No matching host") || trim(message).starts_with("Not enough host");
}

Result<Fate> parse_fate(std::string_view text) {
  // Long lines break anywhere, even in a word, and their indent depends on the site's settings.
  std::string whole{text};
  std::erase_if(whole, is_blank);

  constexpr std::string_view kStatus = ",Status<";
  constexpr std::string_view kExited = ":Exitedwithexitcode";
  std::string_view rest = std::string_view{whole}.substr(std::min(whole.find(kStatus), whole.size()));
  take_until(rest, '<');
  Fate fate{std::string{take_until(rest, '>')}};
  if (!contains(kJobStates, fate.state)) return puzzling(text);
  if (fate.state == "DONE") fate.exit_status = 0;
  // The job's own text comes before its history.
  rest = rest.substr(std::min(rest.rfind(":Submittedfromhost<"), rest.size()));
  if (const std::size_t at = rest.find(kExited); fate.state == "EXIT" && at != std::string_view::npos) {
    rest.remove_prefix(at + kExited.size());
    fate.exit_status = parse_integer<int>(take_until(rest, '.'));
  }
  return fate;
}

// "Started on <a>", "Dispatched to 2 Hosts/Processors <a> <b>" or "Started 4 Task(s) on Host(s) <4*a>".
std::vector<std::string> parse_hosts_of_job(std::string_view text) {
  std::string whole{text};
  std::erase_if(whole, is_blank);
  std::string_view rest =
      std::string_view{whole}.substr(std::min(whole.rfind(":Submittedfromhost<"), whole.size()));
  std::size_t start = 0;
  for (const std::string_view word : {"Started", "started", "Dispatched", "dispatched"}) {
    for (std::size_t at = rest.find(word); at != std::string_view::npos; at = rest.find(word, at + 1)) {
      if (at > 0 && (rest[at - 1] == ':' || rest[at - 1] == ']')) start = std::max(start, at);
    }
  }
  std::vector<std::string> hosts;
  rest.remove_prefix(start == 0 ? rest.size() : std::min(rest.find('<', start), rest.size()));
  while (rest.starts_with('<')) {
    std::string_view host = take_until(rest, '>').substr(1);
    host.remove_prefix(host.find('*') + 1);
    if (syntax::is_host_name(host) && !contains(hosts, host)) hosts.emplace_back(host);
  }
  return hosts;
}

Result<std::string> parse_submission(std::string_view text) {
  for (std::string_view line : split(text, '\n')) {
    if (take_until(line, '<') != "Job ") continue;
    const std::string_view id = take_until(line, '>');
    if (is_digits(id) && line.starts_with(" is submitted to ")) return std::string{id};
  }
  return puzzling(text);
}

Result<std::vector<QueuePolicy>> parse_queues(std::string_view text) {
  std::vector<QueuePolicy> queues;
  for (std::string_view block : NW_TRY(split_blocks(text, "QUEUE:"))) {
    QueuePolicy queue{.name = std::string{take_word(block)}};
    block =
        block.substr(std::min(block.find("\nPARAMETERS/STATISTICS"), block.size()));  // past the description
    Cells cells = row_below(block, "PRIO ");
    queue.priority = NW_TRY(count_in(cells, "PRIO"));
    queue.status = cells["STATUS"];
    queue.users = value_after(block, "USERS:");
    queue.hosts = value_after(block, "HOSTS:");
    queue.requirement = value_after(block, "RES_REQ:");
    queue.starter = value_after(block, "JOB_STARTER:");
    read_slot_limits(block, cells, queue);
    queue.has_window =
        !value_after(block, "RUN_WINDOW:").empty() || !value_after(block, "DISPATCH_WINDOW:").empty();
    queue.has_load_threshold = std::ranges::any_of(split(block, '\n'), [](std::string_view line) {
      return take_word(line) == "loadSched" && std::ranges::any_of(line, is_digit);
    });
    queue.objection = objection_to(block);
    const std::vector<std::string_view> all = words(block);
    for (std::size_t at = 1; at < all.size(); ++at) {
      if (all[at] == "min")
        queue.time_limit_minutes =
            std::min(queue.time_limit_minutes, parse_number(all[at - 1]).value_or(HUGE_VAL));
    }
    const std::string policies = value_after(block, "SCHEDULING POLICIES:");
    queue.allows_exclusive = contains(words(policies), "EXCLUSIVE");
    queue.is_interactive_only = contains(words(policies), "ONLY_INTERACTIVE");
    queues.push_back(std::move(queue));
  }
  return queues;
}

std::optional<double> parse_load(std::string_view text) {
  // A star marks a value that is past its threshold.
  if (text.starts_with('*')) text.remove_prefix(1);
  if (text.ends_with('*')) text.remove_suffix(1);
  if (text.empty()) return std::nullopt;
  const std::size_t unit = std::string_view{"KMGTP"}.find(text.back());
  if (unit == std::string_view::npos && text.back() != '%') return parse_number(text);
  const auto number = parse_number(text.substr(0, text.size() - 1));
  if (!number) return std::nullopt;
  return text.back() == '%' ? *number / 100 : *number * std::pow(1024, static_cast<double>(unit) - 1);
}

}  // namespace nodeward::backends::lsf
