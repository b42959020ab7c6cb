#include "agent/batch/protocol/frame.hpp"
#include "tests/support/support.hpp"

namespace nodeward::protocol {
namespace {

using namespace std::string_literals;

struct Older {
  std::string name;
  NW_FIELDS(name)
};

struct Newer {
  std::string name;
  int count = 7;
  NW_FIELDS(name, count)
};

TEST(Codec, ReadsARecordWithFewerFieldsButNoneWithMore) {
  const auto newer = must(decode<std::vector<Newer>>(encode(std::vector<Older>{{"a"}, {"b"}})));
  EXPECT_EQ(newer.at(1).name, "b");
  EXPECT_EQ(newer.at(1).count, 7);
  EXPECT_FALSE(decode<Older>(encode(Newer{"a", 0})));
}

TEST(Codec, RefusesEveryCutOfAMessage) {
  const Message start = Start{.host = "a\0\xff"s, .shares = {{"h", 2, {{.cpus = {1, 2}}}}}};
  const std::string bytes = encode(start);
  EXPECT_EQ(encode(must(decode<Message>(bytes))), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decode<Message>(bytes.substr(0, size))) << size;
  EXPECT_FALSE(decode<Message>(bytes + "x"));
}

TEST(Codec, ReadsASumThatHasOverflowed) {
  EXPECT_EQ(must(decode<Reservation>(encode(Reservation{.amount = HUGE_VAL}))).amount,
            std::numeric_limits<double>::max());
}

TEST(Codec, RefusesValuesOutOfRange) {
  EXPECT_FALSE(decode<int>(encode(std::int64_t{1} << 40)));
  EXPECT_FALSE(decode<Job::State>(encode(4)));
  EXPECT_FALSE(decode<Request>(encode(std::pair{99, 0}).substr(1)));
  EXPECT_FALSE(decode<double>(encode(std::nan(""))));
  // A byte each on the wire, but a kilobyte each in memory.
  EXPECT_FALSE(decode<std::vector<JobView>>(encode(std::string(1'000'000, '\0'))));
}

}  // namespace
}  // namespace nodeward::protocol
