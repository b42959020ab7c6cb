// lsf.conf and lsb.params.
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::config {
namespace {

// These locate files, or are read by the commands and the ELIM.
constexpr std::string_view kKeysReadElsewhere =
    "LSF_SERVERDIR LSF_ENVDIR LSF_CONFDIR LSF_LIVE_CONFDIR LSB_CONFDIR LSB_JOB_REPORT_MAIL "
    "LSB_SHORT_HOSTLIST LSB_ESUB_METHOD LSB_BSUB_PARSE_SCRIPT";

Result<> apply_lsf_setting(const Setting& setting, Reading& reading) {
  Parameters& parameters = reading.cluster.parameters;
  if (setting.is("LSF_UNIT_FOR_LIMITS")) {
    parameters.size_unit = resreq::parse_size_unit(setting.value);
    if (!parameters.size_unit)
      return fail("expected KB, MB, GB, TB, PB, EB or ZB, found {}", quote(setting.value));
  } else if (setting.is("LSF_ROOT_REX")) {
    NW_TRY(syntax::check_typing(setting.value));
    parameters.allows_root_jobs |= parse_yes_or_no(setting.value).value_or(true);
  } else if (setting.is("LSF_ROOT_USER")) {
    parameters.allows_root_jobs |= NW_TRY(parse_yes_or_no(setting.value));
  } else if (is_one_of(setting.key, "LSB_JOB_MEMLIMIT LSB_MEMLIMIT_ENFORCE")) {
    (setting.is("LSB_JOB_MEMLIMIT") ? parameters.limits_job_memory : parameters.enforces_memory) =
        NW_TRY(parse_yes_or_no(setting.value));
  } else if (is_one_of(setting.key, kKeysReadElsewhere)) {
    return syntax::check_typing(setting.value);
  } else {
    reading.ignore_if_minor(setting.line.where, setting.key);
  }
  return Ok{};
}

// "enclosure! rack"
Result<> set_unit_types(std::string_view list, Cluster& cluster) {
  constexpr std::size_t kMaxTypes = 16;
  bool has_default = false;
  for (std::string_view type : words(list)) {
    if (type.ends_with('!')) {
      if (std::exchange(has_default, true)) return fail("only one type may be marked `!`");
      type.remove_suffix(1);
      cluster.default_unit_level = cluster.unit_types.size();
    }
    NW_TRY(check_plain_name(type));
    if (contains(cluster.unit_types, type)) return fail("{} appears twice", quote(type));
    if (cluster.unit_types.size() == kMaxTypes) return fail("more than {} types", kMaxTypes);
    cluster.unit_types.emplace_back(type);
  }
  return Ok{};
}

Result<> apply_batch_setting(const Setting& setting, Reading& reading) {
  Parameters& parameters = reading.cluster.parameters;
  const std::string& value = setting.value;
  if (setting.is("COMPUTE_UNIT_TYPES")) return set_unit_types(value, reading.cluster);
  if (setting.is("CLEAN_PERIOD")) {
    parameters.clean_period = std::chrono::seconds{NW_TRY(parse_count(value, 0))};
  } else if (setting.is("JOB_TERMINATE_INTERVAL")) {
    parameters.terminate_interval = std::chrono::seconds{NW_TRY(parse_count(value, 0))};
  } else if (setting.is("MAX_JOB_ARRAY_SIZE")) {
    parameters.largest_array = NW_TRY(parse_count(value, 1));
  } else if (setting.is("MAX_PEND_JOBS")) {
    parameters.max_pending = NW_TRY(parse_count(value, 1));
  } else if (setting.is("MAX_USER_PRIORITY")) {
    parameters.max_user_priority = NW_TRY(parse_count(value, 1));
  } else if ((setting.is("JOB_DEP_LAST_SUB") && value == "1") ||
             (setting.is("ABS_RUNLIMIT") && parse_yes_or_no(value).value_or(false))) {
    return Ok{};  // that is how we always work
  } else if (setting.is("RESOURCE_RESERVE_PER_TASK") || setting.is("RESOURCE_RESERVE_PER_SLOT")) {
    parameters.reserves_per_task = NW_TRY(parse_yes_or_no(value));
  } else if (setting.is("JOB_DISTRIBUTE_ON_HOST")) {
    parameters.between_jobs = NW_TRY(resreq::parse_distribution(value));
  } else {
    reading.ignore_if_minor(setting.line.where, setting.key);
  }
  return Ok{};
}

}  // namespace

void read_lsf_conf(const syntax::Document& document, Reading& reading) {
  reading.open(document, "");
  for (const Setting& setting : reading.settings(document.loose_lines)) {
    if (!setting.value.empty())
      reading.check(setting.line, apply_lsf_setting(setting, reading).within(setting.key));
  }
}

std::optional<Setting> read_lsb_params(const syntax::Document& document, Reading& reading) {
  reading.open(document, "Parameters");
  std::optional<Setting> default_queue;
  for (const Setting& setting : reading.settings(document.lines_of("Parameters"))) {
    if (setting.value.empty()) continue;
    if (setting.is("DEFAULT_QUEUE")) {
      const Result<> typed = syntax::check_typing(setting.value).within(setting.key);
      reading.check(setting.line, typed);
      if (typed) default_queue = setting;
    } else {
      reading.check(setting.line, apply_batch_setting(setting, reading).within(setting.key));
    }
  }
  return default_queue;
}

}  // namespace nodeward::config
