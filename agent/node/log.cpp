#include "agent/node/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/format.hpp"
#include "agent/base/text.hpp"
#include "elim/problem_log.hpp"

namespace nodeward::node {
namespace {

spdlog::logger& logger() {
  static spdlog::logger the_one{"nodewardd"};
  return the_one;
}

void log_lines(spdlog::level::level_enum level, std::string_view message) {
  for (const std::string_view line : split(message, '\n'))
    logger().log(level, spdlog::string_view_t{printable(line)});
}

}  // namespace

void open_log(const Environment& environment) {
  // JOURNAL_STREAM is also inherited by programs whose stderr has since been redirected, so the stream itself
  // is compared.
  struct stat status {};
  const bool is_journal =
      ::fstat(STDERR_FILENO, &status) == 0 &&
      environment.get("JOURNAL_STREAM") == formatted("{}:{}", status.st_dev, status.st_ino);
  if (is_journal) logger().sinks() = {std::make_shared<spdlog::sinks::systemd_sink_st>()};
  if (!is_journal) logger().sinks() = {std::make_shared<spdlog::sinks::stderr_sink_st>()};
  logger().set_pattern("%Y-%m-%d %T nodewardd: %l: %v");
}

void log_notice(std::string_view message) { log_lines(spdlog::level::info, message); }
void log_error(std::string_view message) { log_lines(spdlog::level::err, message); }
void log_warning(std::string_view message) { log_lines(spdlog::level::warn, message); }

void log_rarely(std::string_view message) {
  static elim::RateLimit limit;
  if (limit.admits(message, Clock::now())) log_warning(message);
}

}  // namespace nodeward::node
