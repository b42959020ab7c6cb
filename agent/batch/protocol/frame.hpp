// A frame is four bytes of length, highest first, then the protocol's version and one encoded value. The
// first five bytes will keep that meaning in every version.
#pragma once

#include "agent/base/files.hpp"
#include "agent/batch/protocol/messages.hpp"

namespace nodeward::protocol {

// Any change to a message, a request or a reply needs the next number.
inline constexpr int kProtocolVersion = 2;
inline constexpr std::size_t kLengthBytes = 4;
inline constexpr std::size_t kLargestRequestBytes = 4 * kMiB;
inline constexpr std::size_t kLargestMessageBytes = 64 * kMiB;

// These two are compiled once, for Request, Reply and Message.
template <typename T>
std::string to_frame(const T& value);
// `body` is a frame without its length. Another version is an error with the code EPROTO.
template <typename T>
Result<T> from_frame(std::string_view body);

// From the first kLengthBytes of a frame.
std::size_t body_size(std::string_view frame);

}  // namespace nodeward::protocol
