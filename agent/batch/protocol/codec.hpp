// Values as bytes, for sockets, the database and the spool. Any bytes survive, and one bounds-checked reader
// takes everything apart.
//
// A struct is its length and then its fields in order. A reader leaves missing fields at their defaults, so a
// stored format grows by appending fields, alternatives and enumerators, never by reordering. Whatever the
// reader does not know is an error.
#pragma once

#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "agent/base/result.hpp"
#include "agent/batch/protocol/words.hpp"
#include "agent/cores/planner/planner.hpp"

#define NW_FIELDS(...)                            \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }

namespace nodeward::protocol {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

auto fields_of(auto& value) {
  using T = std::remove_cvref_t<decltype(value)>;
  if constexpr (std::is_same_v<T, planner::TaskPlan>) {
    return std::tie(value.allocated, value.cpus, value.reserved, value.nodes, value.policy);
  } else if constexpr (kIsA<T, std::pair>) {
    return std::tie(value.first, value.second);
  } else {
    return value.fields();
  }
}

// An enumeration of ours names its last enumerator `last`.
template <typename Enum>
inline constexpr Enum kLastOf = Enum::last;
template <>
inline constexpr auto kLastOf<resreq::MemoryPolicy> = resreq::MemoryPolicy::interleave;

class Writer {
 public:
  [[nodiscard]] std::string bytes() && { return std::move(bytes_); }

  void put(const std::string& text);
  void put(const IdSet& ids) { put(ids.ranges()); }
  void put(double number) { put_number(std::bit_cast<std::uint64_t>(number)); }

  template <typename T>
  void put(const T& value) {
    if constexpr (SentAsWord<T>) {
      put(std::string{word_for(value)});
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_number(static_cast<std::uint64_t>(value));
    } else if constexpr (kIsA<T, std::chrono::duration>) {
      put(value.count());
    } else if constexpr (kIsA<T, std::chrono::time_point>) {
      put(value.time_since_epoch());
    } else if constexpr (kIsA<T, std::optional>) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (kIsA<T, std::vector>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (kIsA<T, std::variant>) {
      put(value.index());
      std::visit([this](const auto& alternative) { this->put(alternative); }, value);
    } else {
      const std::size_t start = bytes_.size();
      std::apply([&](const auto&... field) { (put(field), ...); }, fields_of(value));
      insert_length(start);
    }
  }

 private:
  void put_number(std::uint64_t number);
  void insert_length(std::size_t start);

  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes);
  // True if all of the bytes, and no more, made sense.
  [[nodiscard]] bool is_done() const { return !failed_ && rest_.empty(); }
  [[nodiscard]] bool has_failed() const { return failed_; }

  void get(std::string& text) { text = take_bytes(); }
  void get(IdSet& ids);
  void get(double& number);
  void get(bool& flag) { flag = take_number(1) != 0; }

  template <typename T>
  void get(T& value) {
    if constexpr (SentAsWord<T>) {
      read_word(take_bytes(), value);
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(take_number(static_cast<std::uint64_t>(kLastOf<T>)));
    } else if constexpr (std::is_integral_v<T>) {
      const std::uint64_t number = take_number();
      value = static_cast<T>(number);
      failed_ |= static_cast<std::uint64_t>(value) != number;
    } else if constexpr (kIsA<T, std::chrono::duration>) {
      value = T{static_cast<typename T::rep>(take_number(kLongestTime))};
    } else if constexpr (kIsA<T, std::chrono::time_point>) {
      value = T{typename T::duration{static_cast<typename T::rep>(take_number(kLongestTime))}};
    } else if constexpr (kIsA<T, std::optional>) {
      if (take_number(1) != 0) get(value.emplace());
    } else if constexpr (kIsA<T, std::vector>) {
      value.resize(take_count(sizeof(typename T::value_type)));
      for (auto& item : value) get(item);
    } else if constexpr (kIsA<T, std::variant>) {
      get_alternative(value, std::make_index_sequence<std::variant_size_v<T>>{});
    } else {
      const std::string_view inside = take_bytes();
      const std::string_view after = std::exchange(rest_, inside);
      std::apply([&](auto&... field) { ((rest_.empty() ? void() : get(field)), ...); }, fields_of(value));
      failed_ |= !rest_.empty();
      rest_ = after;
    }
  }

 private:
  static constexpr std::uint64_t kLongestTime = std::uint64_t{1}
                                                << 43;  // ticks: sums of them cannot overflow

  template <typename Variant, std::size_t... Index>
  void get_alternative(Variant& value, std::index_sequence<Index...> /*all*/) {
    const std::uint64_t index = take_number(sizeof...(Index) - 1);
    ((index == Index ? get(value.template emplace<Index>()) : void()), ...);
  }
  std::uint64_t take_number(std::uint64_t maximum = UINT64_MAX);
  std::string_view take_bytes();
  std::size_t take_count(std::size_t item_bytes);

  std::string_view rest_;
  std::size_t budget_bytes_;  // limits how much memory the counts in the input can make us allocate
  bool failed_ = false;
};

template <typename T>
std::string encode(const T& value) {
  Writer writer;
  writer.put(value);
  return std::move(writer).bytes();
}

template <typename T>
Result<T> decode(std::string_view bytes) {
  Reader reader{bytes};
  T value{};
  reader.get(value);
  if (!reader.is_done()) return fail("malformed data");
  return value;
}

}  // namespace nodeward::protocol
