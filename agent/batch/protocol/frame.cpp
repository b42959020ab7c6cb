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
Result<Decoded<T>> from_frame(std::string_view body) {
  if (body.empty()) return fail("an empty message");
  if (const int version = static_cast<unsigned char>(body.front()); version != kProtocolVersion) {
    return Error{
        formatted("the other side speaks version {} of nodeward's protocol, and this side version {}; "
                  "run the same release on both",
                  version, kProtocolVersion),
        EPROTO};
  }
  return decode_what_is_known<T>(body.substr(1));
}

template std::string to_frame(const Request&);
template std::string to_frame(const Reply&);
template std::string to_frame(const Message&);
template Result<Decoded<Request>> from_frame(std::string_view);
template Result<Decoded<Reply>> from_frame(std::string_view);
template Result<Decoded<Message>> from_frame(std::string_view);

std::size_t body_size(std::string_view frame) {
  std::size_t size = 0;
  for (const char byte : frame.substr(0, kLengthBytes)) size = size << 8 | static_cast<unsigned char>(byte);
  return size;
}

}  // namespace nodeward::protocol
