// Expected failure is a return value: Result<T> holds a T or an Error that names the cause.
#pragma once

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>
#include <variant>

#include "agent/base/format.hpp"

namespace nodeward {

struct Error {
  std::string message;
  int code = 0;  // errno, where a system call failed

  // The same error, with `context` in front: where it happened, or what was being done.
  [[nodiscard]] Error within(std::string_view context) const {
    return {formatted("{}: {}", context, message), code};
  }
};

template <typename... Args>
Error fail(Pattern<Args...> pattern, const Args&... args) {
  return {formatted(pattern, args...)};
}

// For a system call that has just failed: appends errno's text.
template <typename... Args>
Error fail_errno(Pattern<Args...> pattern, const Args&... args) {
  const int code = errno;
  return Error{std::strerror(code), code}.within(formatted(pattern, args...));
}

struct Ok {};

template <typename T = Ok>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

  [[nodiscard]] T value_or(T fallback) && { return *this ? *std::move(*this) : std::move(fallback); }
  Result within(std::string_view context) && { return *this ? std::move(*this) : error().within(context); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace nodeward

// Yields a Result's value, or returns its error from the calling function.
#define NW_TRY(...) NW_TRY_NUMBERED(__COUNTER__, __VA_ARGS__)
#define NW_TRY_NUMBERED(number, ...) NW_TRY_NAMED(number, __VA_ARGS__)
#define NW_TRY_NAMED(number, ...)                             \
  __extension__({                                             \
    auto nw_result##number = (__VA_ARGS__);                   \
    if (!nw_result##number) return nw_result##number.error(); \
    *std::move(nw_result##number);                            \
  })
