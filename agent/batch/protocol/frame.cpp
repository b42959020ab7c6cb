#include "agent/batch/protocol/frame.hpp"

namespace nodeward::protocol {

template <typename T>
std::string to_frame(const T& value) {
  const std::string body = encode(value);
  std::string frame;
  for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>((body.size() + 1) >> shift);
  return frame.append(1, kProtocolVersion).append(body);
}

template <typename T>
Result<T> from_frame(std::string_view body) {
  if (body.empty()) return fail("an empty message");
  if (const int version = static_cast<unsigned char>(body.front()); version != kProtocolVersion) {
    return Error{
        formatted("the other side speaks version {} of nodeward's protocol, and this side version {}; "
                  "install the same release on both, and restart nodewardd; running jobs run on",
                  version, kProtocolVersion),
        EPROTO};
  }
  return decode<T>(body.substr(1));
}

template std::string to_frame(const Request&);
template std::string to_frame(const Reply&);
template std::string to_frame(const Message&);
template Result<Request> from_frame(std::string_view);
template Result<Reply> from_frame(std::string_view);
template Result<Message> from_frame(std::string_view);

std::size_t body_size(std::string_view frame) {
  std::size_t size = 0;
  for (const char byte : frame.substr(0, kLengthBytes)) size = size << 8 | static_cast<unsigned char>(byte);
  return size;
}

}  // namespace nodeward::protocol
