// One alternative of rusage[]: how many slots it lets a host give, and what the job then holds.
#pragma once

#include <span>

#include "agent/batch/placement/place.hpp"

namespace nodeward::placement {

class ResourceUse {
 public:
  using Per = resreq::Reservation::Per;

  struct Need {
    std::size_t resource = 0;
    double amount = 0;  // a size is in MB
    Per per = Per::host;
    const resreq::Reservation* source = nullptr;
  };
  struct Allowance {
    int slots = 0;
    const Need* limit = nullptr;  // set where `slots` is less than was offered
  };
  // What the job has taken so far from each pool.
  using Drawn = std::vector<double>;

  // A request without rusage[] has one alternative, which needs nothing.
  static std::size_t alternatives(const Request& request);
  static Result<ResourceUse> of(const Snapshot& snapshot, const Request& request, std::size_t alternative);

  [[nodiscard]] Allowance allowance(const Host& host, int slots) const;
  [[nodiscard]] std::string objection(const Host& host, const Need& need) const;

  // True where what one host takes leaves less for another. Only then do the next two matter.
  [[nodiscard]] bool draws_on_pools() const { return draws_on_pools_; }
  [[nodiscard]] int left_in_pools(const Host& host, int slots, const Drawn& drawn) const;
  void draw(const Host& host, int slots, Drawn& drawn) const;

  [[nodiscard]] std::span<const Need> needs() const { return needs_; }
  // On one host.
  [[nodiscard]] std::size_t gpus_for(int slots) const;
  [[nodiscard]] std::vector<ReservedAmount> reservations(std::span<const HostShare> shares) const;

 private:
  ResourceUse(const Snapshot& snapshot, const Request& request) : snapshot_(&snapshot), request_(&request) {}

  [[nodiscard]] std::optional<double> available(const Host& host, std::size_t resource) const;

  const Snapshot* snapshot_;
  const Request* request_;
  std::vector<Need> needs_;
  std::optional<Need> gpus_;
  bool draws_on_pools_ = false;
};

}  // namespace nodeward::placement
