#include "agent/batch/protocol/frame.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

// Whatever is understood means the same when it is sent on.
template <typename T>
void check(const std::string& body) {
  using namespace nodeward::protocol;
  const auto read = from_frame<T>(body);
  if (!read) return;
  const std::string frame = to_frame(*read);
  const auto again = from_frame<T>(std::string_view{frame}.substr(kLengthBytes));
  nodeward::require(body_size(frame) + kLengthBytes == frame.size() && again && to_frame(*again) == frame);
}

}  // namespace

void nodeward::fuzz(const std::string& input) {
  check<protocol::Message>(input);
  check<protocol::Request>(input);
  check<protocol::Reply>(input);
}
