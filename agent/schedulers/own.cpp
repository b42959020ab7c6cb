#include "agent/schedulers/scheduler.hpp"
namespace nodeward::schedulers {
std::unique_ptr<Scheduler> make_own(const Access& access) { return make_lsf(access); }
}  // namespace nodeward::schedulers
