#include "agent/base/text.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/locality.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "collectors/pci.hpp"
#include "tests/support/properties.hpp"

namespace nodeward::bind {
namespace {

using collectors::kAmd;
using collectors::kNvidia;
using planner::Device;

// Their addresses are a, b, c and d. Minor numbers follow no order.
planner::Devices four_gpus(unsigned vendor) {
  planner::Devices gpus;
  for (const int minor : {1, 0, 3, 2}) {
    const std::string name(1, static_cast<char>('a' + gpus.size()));
    gpus.push_back(
        {.address = name, .vendor = vendor, .uuid = formatted("GPU-{}7-00", name), .minor = minor});
  }
  return gpus;
}

// Each GPU's address and selector, and a ? for each doubt.
std::string found(const planner::Devices& all, std::vector<std::string> variables,
                  const std::vector<Access>& access = {}) {
  const JobGpus job = find_job_gpus(all, access, Environment{std::move(variables)});
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < job.gpus.size(); ++at)
    texts.push_back(job.gpus[at].address + "=" + job.selectors[at]);
  return join(texts, " ") + std::string(job.doubts.size(), '?');
}

TEST(JobGpus, ReadsNvidiasVariableAsCudaDoes) {
  const std::map<std::string, std::string> lists{{"3,1", "d=3 b=1"},
                                                 {"", ""},
                                                 {"-1", ""},
                                                 {"NoDevFiles", ""},
                                                 {"2,9,0", "c=2?"},
                                                 {"0-3", "?"},
                                                 {"GPU-c,GPU-A7-00", "c=GPU-c a=GPU-A7-00"},
                                                 {"GPU-", "?"},
                                                 {"MIG-GPU-b7-00/1/0", "b=MIG-GPU-b7-00/1/0"},
                                                 {"MIG-1234", "?"}};
  for (const auto& [list, gpus] : lists)
    EXPECT_EQ(found(four_gpus(kNvidia), {"CUDA_VISIBLE_DEVICES=" + list}), gpus) << list;
  EXPECT_EQ(found(four_gpus(kNvidia), {"ROCR_VISIBLE_DEVICES=1"}), "a=0 b=1 c=2 d=3");
}

TEST(JobGpus, ADeviceCgroupRenumbers) {
  using enum Access;
  EXPECT_EQ(found(four_gpus(kNvidia), {"CUDA_VISIBLE_DEVICES=1"}, {forbidden, allowed, forbidden, allowed}),
            "d=1");
  EXPECT_EQ(found(four_gpus(kNvidia), {"CUDA_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES_ORIG=3"}), "c=0");
}

TEST(JobGpus, LeavesOutWhatTheDriverHasNotTakenAndDoubtsAMixOfModels) {
  planner::Devices gpus = four_gpus(kNvidia);
  gpus[0].minor = -1;
  gpus[1].model = 7;
  EXPECT_EQ(found(gpus, {}), "b=0 c=1 d=2?");
  EXPECT_EQ(found(gpus, {"CUDA_DEVICE_ORDER=PCI_BUS_ID"}), "b=0 c=1 d=2");
}

TEST(JobGpus, AmdHasItsOwnOrderAndTwoLevelsOfVariables) {
  planner::Devices gpus = four_gpus(kAmd);
  EXPECT_EQ(found(gpus, {}), "a=0 b=1 c=2 d=3?");
  for (Device& gpu : gpus) gpu.index = gpu.minor;
  EXPECT_EQ(found(gpus, {}), "b=0 a=1 d=2 c=3");
  EXPECT_EQ(found(gpus, {"ROCR_VISIBLE_DEVICES=2,3", "HIP_VISIBLE_DEVICES=1"}), "c=3");
  EXPECT_EQ(found(gpus, {"ROCR_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=1"}), "?");
}

TEST(Drivers, TellNumbersAndPortsAndTheCacheKeepsThem) {
  const TempTree tree;
  tree.write("proc/driver/nvidia/gpus/0000:06:00.0/information",
             "Model: \t\t X\nGPU UUID: \t GPU-12-34\nDevice Minor: \t 2\n");
  tree.write("proc/driver/nvidia/gpus/0000:07:00.0/information", "Device Minor: \t 0\nGPU Excluded:\t Yes\n");
  tree.write("sys/devices/virtual/kfd/kfd/topology/nodes/0/properties", "simd_count 0\nlocation_id 0\n");
  tree.write("sys/devices/virtual/kfd/kfd/topology/nodes/1/properties",
             "simd_count 440\nlocation_id 49409\ndomain 1\ndrm_render_minor 129\nunique_id 255\n");
  tree.write("sys/bus/pci/devices/0000:08:00.0/infiniband/mlx5_2/ports/1/state", "1: DOWN\n");
  planner::Machine machine = must(load_machine("core:2 pu:1"));
  planner::Devices& devices = machine.devices.emplace(
      planner::Devices{{.address = "0000:06:00.0", .vendor = kNvidia, .cpus = {1}, .bridges = {0, 4}},
                       {.address = "0000:07:00.0", .vendor = kNvidia},
                       {.address = "0001:c1:00.1", .vendor = kAmd},
                       {.kind = Device::Kind::nic, .address = "0000:08:00.0"}});
  ask_drivers(machine, {true, true}, tree.root());
  EXPECT_EQ(devices[0].uuid + device_file_of(devices[0]), "GPU-12-34/dev/nvidia2");
  EXPECT_TRUE(devices[1].is_down && devices[1].uuid.empty());
  EXPECT_EQ(devices[2].uuid + device_file_of(devices[2]), "GPU-00000000000000ff/dev/dri/renderD129");
  EXPECT_THAT(usable_nics(machine), IsEmpty());
  tree.write("sys/bus/pci/devices/0000:08:00.0/infiniband/mlx5_2/ports/1/state", "4: ACTIVE\n");
  ask_drivers(machine, {.nics = true}, tree.root());
  EXPECT_EQ(usable_nics(machine).at(0).name, "mlx5_2");
  EXPECT_EQ(planner::decode_machine(planner::encode_machine(machine, ""), ""), machine);
}

RC_GTEST_PROP(Blocks, LeaveNoRankAndNoDeviceOut, ()) {
  const auto ranks = *rc::gen::inRange<std::size_t>(1, 50);
  const auto devices = *rc::gen::inRange<std::size_t>(1, 20);
  std::vector<std::size_t> in_order;
  for (const std::vector<std::size_t>& its : planner::in_blocks(ranks, devices)) {
    RC_ASSERT(!its.empty() && its.size() <= (devices + ranks - 1) / ranks);
    in_order.insert(in_order.end(), its.begin(), its.end());
  }
  RC_ASSERT(std::ranges::is_sorted(in_order));
  for (std::size_t device = 0; device < devices; ++device) {
    const auto users = static_cast<std::size_t>(std::ranges::count(in_order, device));
    RC_ASSERT(users >= 1 && users <= (ranks + devices - 1) / devices);
  }
}

}  // namespace
}  // namespace nodeward::bind
