#include "agent/base/text.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/bind/job_nics.hpp"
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
  EXPECT_EQ(devices[3].uuid + device_file_of(devices[3]), "GPU-00000000000000ff/dev/dri/renderD129");
  EXPECT_THAT(usable_nics(machine), IsEmpty());
  tree.write("sys/bus/pci/devices/0000:08:00.0/infiniband/mlx5_2/ports/1/state", "4: ACTIVE\n");
  ask_drivers(machine, {.nics = true}, tree.root());
  EXPECT_EQ(usable_nics(machine).at(0).name, "mlx5_2");
  EXPECT_EQ(planner::decode_machine(planner::encode_machine(machine, ""), ""), machine);
}

TEST(Drivers, GiveEachPartitionOfAnAmdCardItsOwnIndex) {
  planner::Machine machine = must(load_machine("core:2 pu:1"));
  machine.devices = {{.address = "0000:0c:00.0", .vendor = kAmd, .cpus = {0}},
                     {.address = "0000:22:00.0", .vendor = kAmd, .cpus = {1}}};
  const auto gpus_with = [&](const std::vector<int>& locations) {
    const TempTree tree;
    for (std::size_t node = 0; node < locations.size(); ++node)
      tree.write(
          formatted("sys/devices/virtual/kfd/kfd/topology/nodes/{}/properties", node),
          formatted("simd_count 152\nlocation_id {}\ndrm_render_minor {}\n", locations[node], 128 + node));
    ask_drivers(machine, {.gpus = true}, tree.root());
    return found(machine.devices_of(Device::Kind::gpu), {});
  };
  // Some drivers put the partition's number into the location, and others do not.
  const std::string split = "0000:22:00.0=0 0000:22:00.0=1 0000:0c:00.0=2 0000:0c:00.0=3";
  EXPECT_EQ(gpus_with({0x2200, 0x2201, 0x0c00, 0x0c01}), split);
  EXPECT_EQ(gpus_with({0x2200, 0x2200, 0x0c00, 0x0c00}), split);
  EXPECT_EQ(gpus_with({0x2200, 0x0c00}), "0000:22:00.0=0 0000:0c:00.0=1");
}

// Two sockets with two GPUs each, a RoCE card for each GPU, and one InfiniBand card.
planner::Machine roce_machine(bool has_switches) {
  planner::Machine machine = must(load_machine("pack:2 [numa] core:2 pu:1"));
  planner::Devices& devices = machine.devices.emplace(planner::Devices{{.kind = Device::Kind::nic,
                                                                        .address = "0",
                                                                        .cpus = {0, 1},
                                                                        .name = "ib",
                                                                        .fabric = Device::Fabric::cluster}});
  for (const int at : {0, 1, 2, 3}) {
    Device device{
        .address = formatted("g{}", at), .vendor = kNvidia, .cpus = at < 2 ? IdSet{0, 1} : IdSet{2, 3}};
    if (has_switches) device.bridges = {at / 2, 10 + at};
    devices.push_back(device);
    device.kind = Device::Kind::nic;
    device.fabric = Device::Fabric::fast_ethernet;
    device.address = device.name = formatted("roce{}", at);
    devices.push_back(device);
  }
  return machine;
}

// The cards of the ranks, and a ? for each warning.
std::string cards(planner::Machine machine, std::string_view near, int ranks,
                  std::vector<std::string> variables = {}, std::vector<std::string> patterns = {}) {
  LocalityOptions options = must(LocalityOptions::parse(near, "", false));
  options.nic_patterns = std::move(patterns);
  std::vector<std::string> names;
  const Locality locality = must(Locality::find(options, machine, false, Environment{std::move(variables)},
                                                [&](std::string_view) { names.emplace_back("?"); }));
  const planner::Plan plan = must(locality.plan(machine, {{}, ranks}, idle_state(machine), false));
  for (const TaskDevices& task : locality.devices_for(machine, plan)) names.push_back(task.nics.at(0).name);
  return join(names, " ");
}

TEST(JobNics, AreThoseBesideTheGpusEvenIfAnotherIsFaster) {
  for (const bool has_switches : {true, false}) {
    EXPECT_EQ(cards(roce_machine(has_switches), "nic", 4), "roce0 roce1 roce2 roce3");
    EXPECT_EQ(cards(roce_machine(has_switches), "gpu,nic", 4), "roce0 roce1 roce2 roce3");
    EXPECT_EQ(cards(roce_machine(has_switches), "nic", 2, {"CUDA_VISIBLE_DEVICES=3,1"}), "roce3 roce1");
  }
  planner::Machine one_card_for_management = roce_machine(false);
  planner::Devices& devices = one_card_for_management.devices.value();
  std::erase_if(devices, [](const Device& each) { return each.name > "roce0"; });
  EXPECT_EQ(cards(one_card_for_management, "nic", 2), "ib ib");
}

TEST(JobNics, AreThoseThatTheSiteNames) {
  EXPECT_EQ(cards(roce_machine(true), "nic", 2, {}, {"i*"}), "ib ib");
  EXPECT_EQ(cards(roce_machine(true), "nic", 2, {}, {"roce[12]"}), "roce1 roce2");
  EXPECT_EQ(cards(roce_machine(true), "nic", 2, {}, {"mlx*"}), "? roce0 roce2");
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
