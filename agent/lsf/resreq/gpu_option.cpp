#include "agent/lsf/resreq/gpu_option.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

constexpr auto kGpuKeys = std::to_array<std::string_view>({"num", "mode", "j_exclusive", "aff"});
// Values that whole GPUs satisfy. j_exclusive=no only allows sharing.
constexpr std::string_view kSatisfied =
    "mode=shared j_exclusive=yes j_exclusive=no mps=no block=yes gpack=no";
constexpr std::string_view kOtherGpuKeys = "mps block gpack gmodel gmem gtile glink nvlink gvendor mig";

Result<> read_gpu_count(std::string_view value, GpuOption& option) {
  const bool has_method = contains(value, '/');
  option.count = parse_integer<std::uint16_t>(take_until(value, '/'));
  if (option.count < 1 || (has_method && value != "task" && value != "host"))
    return fail("num must be a count from 1, perhaps with /task or /host");
  if (has_method) option.per = value == "task" ? Reservation::Per::task : Reservation::Per::host;
  return Ok{};
}

}  // namespace

Result<GpuOption> parse_gpu_option(std::string_view text) {
  GpuOption option;
  if (trim(text) == "-") return option;
  if (trim(text).empty()) return fail("expected -, or such as num=2");
  for (const std::string_view written : split(text, ':')) {
    std::string setting = lower(written);
    std::erase_if(setting, is_blank);
    std::string_view value = setting;
    const std::string_view key = take_until(value, '=');
    if (key == "num") {
      NW_TRY(read_gpu_count(value, option));
    } else if (key == "aff" && (value == "yes" || value == "no")) {
      option.wants_near_cores = value == "yes";
    } else if (contains(words(kSatisfied), setting)) {
      continue;
    } else if (setting == "mode=exclusive_process") {
      return fail(
          "mode=exclusive_process is not supported, because the driver's mode is never changed; every job "
          "has its GPUs to itself");
    } else if (contains(kGpuKeys, key) || contains(words(kOtherGpuKeys), key)) {
      return fail("{} is not supported", quote(trim(written)));
    } else {
      return fail("unknown key {}{}", quote(key), suggest(key, kGpuKeys));
    }
  }
  return option;
}

Result<> reserve_gpus(const GpuOption& option, Rusage& rusage) {
  if (rusage.alternatives.empty()) rusage.alternatives.emplace_back();
  const Reservation gpus{
      std::string{kGpuResource}, {static_cast<double>(option.count.value_or(1))}, option.per};
  for (std::vector<Reservation>& alternative : rusage.alternatives) {
    const auto own = std::ranges::find(alternative, kGpuResource, &Reservation::resource);
    if (own == alternative.end()) {
      alternative.push_back(gpus);
    } else if (option.count &&
               (own->amount != gpus.amount || (own->per && gpus.per && own->per != gpus.per))) {
      return fail("num differs from rusage[{}]", to_string(Rusage{{{*own}}}));
    } else if (!own->per) {
      own->per = gpus.per;
    }
  }
  return Ok{};
}

}  // namespace nodeward::resreq
