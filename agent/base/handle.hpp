// One owning type for any C handle: Handle<DIR, closedir>.
#pragma once

#include <memory>

namespace nodeward {

template <auto Free>
struct FreeWith {
  void operator()(auto* handle) const noexcept { Free(handle); }
};

template <typename T, auto Free>
using Handle = std::unique_ptr<T, FreeWith<Free>>;

}  // namespace nodeward
