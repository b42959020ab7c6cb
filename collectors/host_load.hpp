// LSF's built-in load indices, and the sizes that go with them.
#pragma once

#include <map>

#include "collectors/collector.hpp"

namespace nodeward::collectors {

class HostLoad : public Collector {
 public:
  using Figures = std::map<std::string_view, double>;  // by LSF's names; an unknown one is absent

  void collect(const Sample& sample) override;

  [[nodiscard]] const Figures& indices() const { return indices_; }
  [[nodiscard]] const Figures& sizes() const { return sizes_; }

 private:
  void read_run_queue(const Sample& sample);
  void read_cpu_time(const Sample& sample);
  void read_paging(const Sample& sample);
  void read_space(const Sample& sample);
  void read_logins(const Sample& sample);
  void smooth(std::string_view index, double value, const Sample& sample, double window_seconds);
  std::optional<double> increase(std::string_view counter, std::optional<double> value);

  Figures indices_;
  Figures earlier_;
  Figures sizes_;
  Figures counters_;
};

}  // namespace nodeward::collectors
