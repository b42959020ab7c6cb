// The load of the node's NFS file systems. It reads only /proc and /sys, and never touches a mount.
//
// The kernel counts an operation when it ends, so a hung server has the counters of an idle one. A server is
// stalled if it has answered nothing in a whole interval, though requests were waiting for it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectors/collector.hpp"
#include "collectors/kernel_file.hpp"
#include "collectors/mount_watch.hpp"
#include "collectors/mountstats.hpp"

namespace nodeward::collectors {

struct NfsFigures {
  double await_ms = 0;  // the whole interval, if it is stalled
  double operations_per_second = 0;
  double mb_per_second = 0;
  bool is_stalled = false;
};

// However often it is mounted.
struct NfsFileSystem {
  std::string source;  // SERVER:/PATH, of its first mount
  std::string point;
  DeviceNumber number;
  NfsCounters counters;
  std::optional<NfsFigures> figures;  // empty: its counters have started again
  std::optional<double> ms_before;    // the mean wait from its mounting until this interval

  [[nodiscard]] std::string server() const { return source.substr(0, source.find(":/")); }
};

struct NfsServer {
  std::string name;
  std::string address;
  std::vector<std::string> versions;  // each has its own connections
  NfsTransport transport;
  std::uint64_t retransmissions = 0;
  std::uint64_t unanswered = 0;  // as far as the counters show
  bool has_queue = false;
  bool is_stalled = false;
};

class NfsLoad : public Collector {
 public:
  using Figure = double NfsFigures::*;

  void collect(const Sample& sample) override;

  // The wait is the slowest file system's; the others are sums. With nothing mounted they are 0.
  [[nodiscard]] Reading of_all(Figure figure) const;
  [[nodiscard]] const std::vector<NfsFileSystem>& file_systems() const { return file_systems_; }
  [[nodiscard]] const std::map<std::string, NfsServer>& servers() const { return servers_; }

 private:
  struct Snapshot {
    std::vector<NfsFileSystem> file_systems;
    std::vector<NfsServer*> servers_of;
    std::map<std::string, NfsServer> servers;
  };

  void follow_mounts(const std::string& root);
  std::optional<Snapshot> read(const std::string& root);
  bool judge_servers(Snapshot& now, const std::string& root) const;
  void measure(Snapshot& now, Duration elapsed) const;

  MountWatch mounts_;
  std::vector<const Mount*> nfs_mounts_;
  KernelFile mountstats_;
  Reading whole_;  // absent, unknown, or 0 if the files were read and there is an interval
  std::vector<NfsFileSystem> file_systems_;
  std::map<std::string, NfsServer> servers_;
};

}  // namespace nodeward::collectors
