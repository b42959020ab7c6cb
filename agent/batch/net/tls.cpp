#include "agent/batch/net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

namespace nodeward::net {
namespace {

constexpr std::string_view kIdentity = "nodeward";

std::string openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "the connection was closed";
}

unsigned give_key(SSL* ssl, unsigned char* buffer, unsigned room) {
  const auto& key = *static_cast<const std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
  if (key.size() > room) return 0;
  std::ranges::copy(key, buffer);
  return static_cast<unsigned>(key.size());
}

unsigned key_for_server(SSL* ssl, const char* identity, unsigned char* buffer, unsigned room) {
  return identity != nullptr && identity == kIdentity ? give_key(ssl, buffer, room) : 0;
}

unsigned key_for_client(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                        unsigned char* buffer, unsigned room) {
  if (identity_room <= kIdentity.size()) return 0;
  *std::ranges::copy(kIdentity, identity).out = '\0';
  return give_key(ssl, buffer, room);
}

}  // namespace

Result<TlsContext> TlsContext::make(std::string key) {
  TlsContext made;
  made.key_ = std::make_shared<std::string>(std::move(key));
  made.context_.reset(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const context = made.context_.get();
  // A key given through these callbacks is tied to SHA-256.
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256") != 1) {
    return fail("cannot set up TLS 1.3: {}", openssl_reason());
  }
  SSL_CTX_set_app_data(context, made.key_.get());
  SSL_CTX_set_psk_server_callback(context, key_for_server);
  SSL_CTX_set_psk_client_callback(context, key_for_client);

  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  return made;
}

Result<TlsSession> TlsContext::start(int fd, bool as_server) const {
  TlsSession session;
  session.ssl_.reset(SSL_new(context_.get()), SSL_free);
  if (!session.ssl_ || SSL_set_fd(session.ssl_.get(), fd) != 1) return fail("TLS: {}", openssl_reason());
  // No authority is trusted, so a server that offers a certificate in place of the key fails.
  if (!as_server) SSL_set_verify(session.ssl_.get(), SSL_VERIFY_PEER, nullptr);
  (as_server ? SSL_set_accept_state : SSL_set_connect_state)(session.ssl_.get());
  return session;
}

Result<Transfer> TlsSession::read(std::span<char> buffer) {
  std::size_t bytes = 0;
  ERR_clear_error();
  errno = 0;
  const int status = SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &bytes);
  return outcome(status, bytes);
}

Result<Transfer> TlsSession::write(std::string_view bytes) {
  std::size_t written = 0;
  ERR_clear_error();
  errno = 0;
  const int status = SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &written);
  return outcome(status, written);
}

Result<Transfer> TlsSession::outcome(int status, std::size_t bytes) {
  was_established_ |= SSL_is_init_finished(ssl_.get()) == 1;
  if (status == 1) return Transfer{bytes};
  const int code = SSL_get_error(ssl_.get(), status);
  if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
    return Transfer{.wants_write = code == SSL_ERROR_WANT_WRITE};
  if (code == SSL_ERROR_SYSCALL && errno != 0) return Error{std::strerror(errno), errno};
  if (was_established_) return fail("the connection was closed");
  return fail("the TLS handshake failed ({}); do both sides have the same key?", openssl_reason());
}

}  // namespace nodeward::net
