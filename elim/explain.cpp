#include "elim/explain.hpp"

#include "agent/base/table.hpp"
#include "agent/base/text.hpp"

namespace nodeward::elim {
namespace {

using collectors::Device;
using collectors::DeviceKind;

std::string class_of(const Device& device) {
  if (device.counted || device.kind == DeviceKind::local) {
    if (!device.rotational) return "disk";
    return *device.rotational ? "hdd" : "ssd";
  }
  switch (device.kind) {
    case DeviceKind::partition:
      return "partition";
    case DeviceKind::nvme_path:
      return "path";
    case DeviceKind::stacked:
      return "stacked";
    case DeviceKind::remote:
      return "remote";
    case DeviceKind::removable:
      return "removable";
    default:
      return "virtual";
  }
}

std::vector<std::string> device_row(const Device& device, Duration elapsed) {
  const bool accounted = !device.inspected || (device.inspected->accounted && device.was_accounted);
  std::optional<collectors::DiskFigures> figures = device.figures;
  if (!device.counted && device.change && accounted && elapsed > Duration::zero())
    figures = figures_of(*device.change, elapsed);

  std::string why = device.why;
  if (!device.bad_state.empty()) {
    why += "; unknown: its state is " + device.bad_state;
  } else if (device.counted && !figures) {
    why += !accounted       ? "; unknown: queue/iostats is 0"
           : !device.change ? "; unknown: new or reset"
                            : "; unknown";
  }
  if (figures && device.change && device.change->stuck())
    why += "; stuck: requests in flight, none completed";

  const auto cell = [&](collectors::DiskLoad::Figure figure, int decimals) {
    return figures ? formatted("{:.{}f}", *figures.*figure, decimals) : "-";
  };
  using collectors::DiskFigures;
  return {device.name,
          class_of(device),
          device.counted ? "yes" : "no",
          cell(&DiskFigures::busy_percent, 1),
          cell(&DiskFigures::queue_length, 2),
          cell(&DiskFigures::await_ms, 2),
          cell(&DiskFigures::mb_per_second, 2),
          why};
}

std::string nfs_table(const collectors::NfsLoad& nfs) {
  TextTable table{"llrrrl"};
  table.add({"NFS", "MOUNTED_ON", "AWAIT_MS", "OPS/S", "MB/S", ""});
  for (const collectors::NfsFileSystem& each : nfs.file_systems()) {
    if (const auto& figures = each.figures) {
      table.add({each.source, each.point, formatted("{:.2f}", figures->await_ms),
                 formatted("{:.1f}", figures->operations_per_second),
                 formatted("{:.2f}", figures->mb_per_second),
                 figures->is_stalled ? "stalled: requests wait, and none was answered" : ""});
    } else {
      table.add({each.source, each.point, "-", "-", "-", "unknown: new or reset"});
    }
  }
  return nfs.file_systems().empty() ? "" : table.text() + "\n";
}

std::string index_table(const RunPlan& plan, std::span<const Pair> pairs) {
  TextTable table{"lrl"};
  table.add({"INDEX", "VALUE", "MEANING"});
  for (const Index* index : plan.indices) {
    const auto pair = std::ranges::find(pairs, index->name, &Pair::name);
    const std::string_view note = pair == pairs.end()            ? " (left out: this node has none)"
                                  : pair->value == kUnknownValue ? " (unknown: withdrawn)"
                                                                 : "";
    table.add({std::string{index->name}, note.empty() ? pair->value : "-",
               formatted("{}{}", index->meaning, note)});
  }
  return table.text();
}

}  // namespace

std::string explain(const RunPlan& plan, const collectors::DiskLoad& disks, const collectors::NfsLoad& nfs,
                    std::span<const Pair> pairs, std::span<const health::Finding> faults, Duration elapsed) {
  TextTable settings{"ll"};
  settings.add({"host:", plan.host});
  settings.add({"settings:",
                plan.config.files.paths().empty() ? "the defaults" : join(plan.config.files.paths(), ", ")});
  settings.add({"interval:", formatted("{:g} s ({})", to_seconds(plan.interval), plan.interval_source)});
  settings.add({"measured:", elapsed > Duration::zero() ? formatted("over {:.2f} s", to_seconds(elapsed))
                                                        : "nothing: the clock did not advance"});
  for (const health::Finding& fault : faults)
    settings.add({fault.is_warning ? "warning:" : "fault:", fault.text()});
  for (const std::string& rule : disks.unmatched_rules()) settings.add({"no match:", rule});

  TextTable devices{"lllrrrrl"};
  devices.add({"DEVICE", "CLASS", "COUNTED", "BUSY%", "QUEUE", "AWAIT_MS", "MB/S", "WHY"});
  for (const Device& device : disks.devices()) devices.add(device_row(device, elapsed));
  return formatted("{}\n{}\n{}{}", settings.text(), devices.text(), nfs_table(nfs), index_table(plan, pairs));
}

}  // namespace nodeward::elim
