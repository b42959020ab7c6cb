// TLS 1.3 with a pre-shared key, through OpenSSL. Both ends prove that they hold the cluster's key, and each
// link has keys of its own.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "agent/base/result.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace nodeward::net {

// The result of a read or write on a non-blocking socket.
struct Transfer {
  std::size_t bytes = 0;  // 0: try again later
  bool wants_write = false;
};

class TlsSession {
 public:
  Result<Transfer> read(std::span<char> buffer);
  Result<Transfer> write(std::string_view bytes);

 private:
  friend class TlsContext;
  Result<Transfer> outcome(int status, std::size_t bytes);

  std::shared_ptr<ssl_st> ssl_;
  bool was_established_ = false;
};

class TlsContext {
 public:
  static Result<TlsContext> make(std::string key);
  [[nodiscard]] Result<TlsSession> start(int fd, bool as_server) const;

 private:
  std::shared_ptr<std::string> key_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace nodeward::net
