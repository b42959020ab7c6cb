#include "agent/batch/runner/scope.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "agent/base/clock.hpp"
#include "agent/base/files.hpp"
#include "agent/base/handle.hpp"
#include "agent/batch/runner/cgroup.hpp"

namespace nodeward::runner {
namespace {

constexpr const char* kCgroupRoot = "/sys/fs/cgroup";
constexpr const char* kSystemd = "org.freedesktop.systemd1";
constexpr Duration kTimeToEnter = std::chrono::seconds{20};

class BusError {
 public:
  BusError() = default;
  BusError(const BusError&) = delete;
  BusError& operator=(const BusError&) = delete;
  ~BusError() { sd_bus_error_free(&error_); }

  sd_bus_error* get() { return &error_; }
  [[nodiscard]] Error of(int status) const {
    return fail("systemd: {}", error_.message != nullptr ? error_.message : std::strerror(-status));
  }

 private:
  sd_bus_error error_{};
};

// Succeeds too if the scope is there already.
Result<> start_scope(sd_bus* bus, const std::string& unit, pid_t pid) {
  BusError error;
  const int status = sd_bus_call_method(
      bus, kSystemd, "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit",
      error.get(), nullptr, "ssa(sv)a(sa(sv))", unit.c_str(), "fail", 5, "Description", "s",
      "nodeward's jobs", "PIDs", "au", 1, static_cast<std::uint32_t>(pid), "Delegate", "b", 1, "TasksMax",
      "t", UINT64_MAX, "CollectMode", "s", "inactive-or-failed", 0);
  if (status >= 0 || sd_bus_error_has_name(error.get(), "org.freedesktop.systemd1.UnitExists") != 0)
    return Ok{};
  return error.of(status);
}

Result<std::string> property_of(sd_bus* bus, const std::string& unit, const char* interface,
                                const char* name) {
  char* text = nullptr;
  if (sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), &text) < 0)
    return fail("out of memory");
  const Handle<char, std::free> object{std::exchange(text, nullptr)};
  BusError error;
  const int status =
      sd_bus_get_property_string(bus, kSystemd, object.get(), interface, name, error.get(), &text);
  const Handle<char, std::free> value{text};
  if (status < 0) return error.of(status);
  return std::string{value.get()};
}

// A cgroup that hands controllers down may hold no process itself, so the shepherds get a leaf.
Result<std::string> try_to_enter(sd_bus* bus, const std::string& unit, pid_t pid) {
  const std::string state = NW_TRY(property_of(bus, unit, "org.freedesktop.systemd1.Unit", "ActiveState"));
  if (state != "active") {
    NW_TRY(start_scope(bus, unit, pid));
    return fail("{} is {}", unit, state);
  }
  const std::string scope =
      kCgroupRoot + NW_TRY(property_of(bus, unit, "org.freedesktop.systemd1.Scope", "ControlGroup"));
  if (scope == kCgroupRoot) return fail("{} has no cgroup", unit);
  ::mkdir((scope + "/shepherds").c_str(), 0755);
  NW_TRY(write_control_file(scope + "/shepherds/cgroup.procs", std::to_string(pid)));
  return scope;
}

}  // namespace

Result<std::string> enter_scope(const std::string& unit, pid_t pid) {
  if (::geteuid() != 0) return fail("this is not root");
  if (sd_booted() <= 0) return fail("systemd does not run this machine");
  if (struct statfs mount{}; ::statfs(kCgroupRoot, &mount) != 0 || mount.f_type != CGROUP2_SUPER_MAGIC)
    return fail("{} is not cgroup v2", kCgroupRoot);
  sd_bus* opened = nullptr;
  if (const int status = sd_bus_open_system(&opened); status < 0)
    return fail("the system bus: {}", std::strerror(-status));
  const Handle<sd_bus, sd_bus_flush_close_unref> bus{opened};
  // systemd makes the scope in its own time, and may just now be removing the last daemon's empty one.
  for (const TimePoint limit = Clock::now() + kTimeToEnter;; ::usleep(20'000)) {
    Result<std::string> scope = try_to_enter(bus.get(), unit, pid);
    if (scope) NW_TRY(write_control_file(*scope + "/cgroup.subtree_control", "+cpuset +memory"));
    // Without this controller, jobs run all the same, and only their use of the disks is unknown.
    if (scope) static_cast<void>(write_control_file(*scope + "/cgroup.subtree_control", "+io"));
    if (scope || Clock::now() >= limit) return scope;
  }
}

}  // namespace nodeward::runner
