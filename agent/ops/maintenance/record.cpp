#include "agent/ops/maintenance/record.hpp"

#include "agent/base/json.hpp"
#include "agent/base/text.hpp"

namespace nodeward::maintenance {

NLOHMANN_JSON_SERIALIZE_ENUM(Mode, {{Mode::paused, "paused"},
                                    {Mode::running, "running"},
                                    {Mode::cancelled, "cancelled"}})

namespace {

constexpr int kRecordVersion = 1;
// No default for these is safe. Any other field that a record lacks keeps its default, so a release can add
// fields without a new version.
constexpr std::string_view kRequiredFields =
    "plan mode hosts id scheduler terms environment settings payload reboots check most_out reboot_command "
    "host_directory host step attempt is_touched";

// One list of fields serves both directions: `field` is called with each name and its place in `value`.
template <typename T, typename Visitor>
void each_field(T& value, Visitor field) {
  using Plain = std::remove_const_t<T>;
#define NW_FIELD(name) field(#name, value.name)
  if constexpr (std::is_same_v<Plain, Rollout>) {
    NW_FIELD(plan), NW_FIELD(mode), NW_FIELD(pause_reason), NW_FIELD(failures), NW_FIELD(trouble),
        NW_FIELD(hosts);
  } else if constexpr (std::is_same_v<Plain, RolloutPlan>) {
    NW_FIELD(id), NW_FIELD(scheduler), NW_FIELD(terms), NW_FIELD(environment), NW_FIELD(settings);
    NW_FIELD(payload), NW_FIELD(reboots), NW_FIELD(check), field("most_out", value.max_out),
        field("most_failures", value.max_failures);
    NW_FIELD(deadline), NW_FIELD(script_seconds), NW_FIELD(return_seconds), NW_FIELD(check_seconds);
    NW_FIELD(origin), NW_FIELD(max_per_group), NW_FIELD(groups), NW_FIELD(window);
  } else if constexpr (std::is_same_v<Plain, backends::HostGroup>) {
    NW_FIELD(name), NW_FIELD(hosts);
  } else if constexpr (std::is_same_v<Plain, backends::Terms>) {
    NW_FIELD(queue), NW_FIELD(closes_have_owners), NW_FIELD(delivers_files), NW_FIELD(holds_may_preempt),
        NW_FIELD(counts_failed_jobs);
  } else if constexpr (std::is_same_v<Plain, RolloutSettings>) {
    NW_FIELD(host_directory), NW_FIELD(reboot_command), NW_FIELD(boot_id_file), NW_FIELD(remote_command);
    NW_FIELD(poll_seconds);
  } else if constexpr (std::is_same_v<Plain, ScriptAndFiles>) {
    NW_FIELD(edition), NW_FIELD(script_path), NW_FIELD(stage_path), NW_FIELD(stage_checksum);
    NW_FIELD(ends_in_reboot), NW_FIELD(reboots_unseen), NW_FIELD(shell);
  } else {
    NW_FIELD(host), NW_FIELD(step), NW_FIELD(since), NW_FIELD(detail),
        field("first_errand", value.first_remote_step);
    NW_FIELD(attempt), NW_FIELD(retries), NW_FIELD(is_touched);
  }
#undef NW_FIELD
}

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;

template <typename T>
Json encode(const T& value) {
  if constexpr (Scalar<T> || std::is_same_v<T, Mode>) {
    return value;
  } else if constexpr (std::is_same_v<T, Step>) {
    return to_string(value);
  } else if constexpr (std::is_same_v<T, settings::SchedulerKind>) {
    return facts_of(value).name;
  } else if constexpr (std::is_same_v<T, std::optional<UnixTime>>) {
    return or_null(value);
  } else if constexpr (std::ranges::range<T>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(encode(item));
    return list;
  } else {
    Json object;
    each_field(value, [&](const char* name, const auto& field) { object[name] = encode(field); });
    return object;
  }
}

template <typename T>
bool decode(const Json& json, T& value) {
  if constexpr (Scalar<T> || std::is_same_v<T, Mode>) {
    if (json.is_number() ? !Json(value).is_number() : json.type() != Json(value).type()) return false;
    value = json.get<T>();
    return Json(value) == json;
  } else if constexpr (std::is_same_v<T, Step>) {
    const auto step = parse_step(json.is_string() ? json.get<std::string>() : "");
    value = step.value_or(Step::failed);
    return step.has_value();
  } else if constexpr (std::is_same_v<T, settings::SchedulerKind>) {
    const auto kind = settings::parse_scheduler_name(json.is_string() ? json.get<std::string>() : "");
    if (kind) value = *kind;
    return static_cast<bool>(kind);
  } else if constexpr (std::is_same_v<T, std::optional<UnixTime>>) {
    return json.is_null() || decode(json, value.emplace());
  } else if constexpr (std::ranges::range<T>) {
    value.clear();
    return json.is_array() && std::all_of(json.begin(), json.end(), [&](const Json& item) {
             return decode(item, value.emplace_back());
           });
  } else {
    bool is_whole = json.is_object();
    each_field(value, [&](const char* name, auto& field) {
      is_whole = is_whole &&
                 (json.contains(name) ? decode(json[name], field) : !contains(words(kRequiredFields), name));
    });
    return is_whole;
  }
}

}  // namespace

std::string to_record(const Rollout& rollout) {
  Json json = encode(rollout);
  json["version"] = kRecordVersion;
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Result<Rollout> parse_record(std::string_view text) {
  constexpr std::string_view kRemedy =
      "Restore it from a backup, or move it away to give the rollout up. In that case, check the hosts that "
      "the rollout had closed, and open them yourself";
  const Json json = Json::parse(text, nullptr, false);
  int version = 0;
  if (!json.contains("version") || !decode(json["version"], version))
    return fail("this is no rollout's record, or it is damaged. {}", kRemedy);
  if (version != kRecordVersion)
    return fail("the record has version {}, and this release reads version {}", version, kRecordVersion);
  Rollout rollout;
  if (!decode(json, rollout) || rollout.plan.settings.remote_command.empty())
    return fail("the record is damaged. {}", kRemedy);
  return rollout;
}

bool can_be_recorded(std::string_view text) {
  const Json json = text;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) ==
         json.dump(-1, ' ', false, Json::error_handler_t::ignore);
}

}  // namespace nodeward::maintenance
