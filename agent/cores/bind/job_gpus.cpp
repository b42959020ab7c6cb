#include "agent/cores/bind/job_gpus.hpp"

#include "agent/base/text.hpp"
#include "collectors/pci.hpp"

namespace nodeward::bind {
namespace {

using collectors::kAmd;
using collectors::kNvidia;
using planner::Device;

constexpr std::string_view kCudaVariable = "CUDA_VISIBLE_DEVICES";
constexpr std::string_view kHipVariable = "HIP_VISIBLE_DEVICES";

// The vendor whose variable is set; else the one with the most GPUs; else NVIDIA.
unsigned vendor_in_use(const planner::Devices& all, const Environment& environment) {
  return std::ranges::max(all, {},
                          [&](const Device& gpu) {
                            return std::tuple{!environment.get(visibility_variable(gpu.vendor)).empty(),
                                              std::ranges::count(all, gpu.vendor, &Device::vendor),
                                              gpu.vendor == kNvidia};
                          })
      .vendor;
}

// Under a device cgroup, LSF lists the job's GPUs here by the host's minor numbers.
bool is_left_out_by_lsf(const Device& gpu, const Environment& environment) {
  const std::string minors = environment.get("CUDA_VISIBLE_DEVICES_ORIG");
  const int minor = gpu.minor >= 0 ? gpu.minor : gpu.index;
  const std::vector<std::string_view> listed = split(minors, ',');
  return gpu.vendor == kNvidia && minor >= 0 && !listed.empty() && std::ranges::all_of(listed, is_digits) &&
         minors != environment.get(kCudaVariable) && !contains(listed, std::to_string(minor));
}

// What the vendor's runtime finds before it reads any variable. It counts only those that it can open.
planner::Devices usable_gpus(const planner::Devices& all, std::span<const Access> access,
                             const Environment& environment) {
  const unsigned vendor = vendor_in_use(all, environment);
  const auto has_driver = [&](const Device& gpu) { return gpu.vendor == vendor && gpu.minor >= 0; };
  planner::Devices gpus;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const Device& gpu = all[at];
    const Access its = access.empty() ? Access::unknown : access[at];
    // One that the driver has not taken, while it has taken others, is meant for a virtual machine or is
    // broken.
    if (gpu.vendor != vendor || gpu.is_down || (!has_driver(gpu) && std::ranges::any_of(all, has_driver)))
      continue;
    if (its == Access::allowed || (its == Access::unknown && !is_left_out_by_lsf(gpu, environment)))
      gpus.push_back(gpu);
  }
  if (std::ranges::all_of(gpus, [](const Device& gpu) { return gpu.index >= 0; }))
    std::ranges::stable_sort(gpus, {}, &Device::index);
  return gpus;
}

// An entry is an index or the start of a UUID. Intel's may name a tile, as in 0.1, and NVIDIA's a part of a
// GPU, as in MIG-GPU-UUID/1/0.
std::optional<std::size_t> position_of(std::string_view entry, const planner::Devices& gpus) {
  if (entry.starts_with("MIG-")) entry = entry.substr(4, entry.find('/') - 4);
  if (!entry.starts_with("GPU-")) {
    const auto index = parse_integer<std::size_t>(entry.substr(0, entry.find('.')));
    return index < gpus.size() ? index : std::nullopt;
  }
  const auto matches = [&](const Device& gpu) { return lower(gpu.uuid).starts_with(lower(entry)); };
  if (std::ranges::count_if(gpus, matches) != 1) return std::nullopt;
  return static_cast<std::size_t>(std::ranges::find_if(gpus, matches) - gpus.begin());
}

// As in the vendors' runtimes, an entry that names no GPU ends the list. `is_outermost`: the entries are
// selectors.
void narrow_to(std::string_view variable, const Environment& environment, bool is_outermost, JobGpus& job) {
  const std::optional<std::string_view> list = environment.find(variable);
  if (!list) return;
  JobGpus narrow{.doubts = std::move(job.doubts)};
  for (std::string_view entry : split(*list, ',')) {
    entry = trim(entry);
    if (entry == "-1" || entry == "NoDevFiles") break;  // how schedulers say "none"
    const std::optional<std::size_t> at = position_of(entry, job.gpus);
    if (!at) {
      const bool lacks_uuids = contains(entry, '-') && !is_digit(entry.front()) &&
                               std::ranges::any_of(job.gpus, &std::string::empty, &Device::uuid);
      narrow.doubts.push_back(formatted("{} in {} matches none of the {} that this job can open{}",
                                        quote(entry), variable, counted(job.gpus.size(), "GPU"),
                                        lacks_uuids ? ", but the driver has not told every UUID" : ""));
      break;
    }
    narrow.gpus.push_back(job.gpus[*at]);
    narrow.selectors.emplace_back(is_outermost ? entry : job.selectors[*at]);
  }
  job = std::move(narrow);
}

std::optional<std::string> doubt_about_order(const planner::Devices& gpus, const Environment& environment) {
  const unsigned vendor = gpus.front().vendor;
  const std::string list = environment.get(visibility_variable(vendor));
  if (list.starts_with("GPU-") || list.starts_with("MIG-")) return std::nullopt;
  if (vendor == kNvidia) {
    const bool are_alike = std::ranges::count(gpus, gpus.front().model, &Device::model) == std::ssize(gpus);
    if (are_alike || environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") return std::nullopt;
    return "the GPUs are of different models, and CUDA counts the fastest first; PCI order is assumed, so "
           "set "
           "CUDA_DEVICE_ORDER=PCI_BUS_ID";
  }
  if (gpus.size() == 1) return std::nullopt;
  if (vendor == kAmd) {
    if (std::ranges::all_of(gpus, [](const Device& gpu) { return gpu.index >= 0; })) return std::nullopt;
    return "AMD's driver has not told the order of its GPUs; PCI order is assumed";
  }
  if (environment.get("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE") return std::nullopt;
  return "Intel's numbers may mean tiles; cards are assumed, so set ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE";
}

}  // namespace

JobGpus find_job_gpus(const planner::Devices& all, std::span<const Access> access,
                      const Environment& environment) {
  JobGpus job{.gpus = all.empty() ? all : usable_gpus(all, access, environment)};
  if (job.gpus.empty()) return job;
  for (std::size_t at = 0; at < job.gpus.size(); ++at) job.selectors.push_back(std::to_string(at));
  if (auto doubt = doubt_about_order(job.gpus, environment)) job.doubts.push_back(std::move(*doubt));
  const unsigned vendor = job.gpus.front().vendor;
  narrow_to(visibility_variable(vendor), environment, true, job);
  // These count among the GPUs that AMD's own variable has left.
  if (vendor == kAmd)
    narrow_to(environment.find(kHipVariable) ? kHipVariable : kCudaVariable, environment, false, job);
  return job;
}

std::string_view visibility_variable(unsigned vendor) {
  return vendor == kNvidia ? kCudaVariable : vendor == kAmd ? "ROCR_VISIBLE_DEVICES" : "ZE_AFFINITY_MASK";
}

void fix_gpu_order(Environment& environment) {
  environment.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  environment.set("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
}

void show_only(Environment& environment, unsigned vendor, std::span<const std::string> selectors) {
  environment.set(visibility_variable(vendor), join(selectors, ","));
  if (vendor != kAmd) return;
  for (const std::string_view inner : {kHipVariable, kCudaVariable, std::string_view{"GPU_DEVICE_ORDINAL"}})
    environment.unset(inner);
}

}  // namespace nodeward::bind
