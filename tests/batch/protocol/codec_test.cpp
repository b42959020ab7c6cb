#include <fstream>
#include <map>
#include <regex>
#include <set>

#include "agent/batch/protocol/features.hpp"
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

TEST(Codec, KeepsItsBytes) {
  EXPECT_EQ(encode(Hold{"h", "mem", 2.0, std::chrono::seconds{300}, true}),
            "\x13\x01h\x03mem\x80\x80\x80\x80\x80\x80\x80\x80\x40\x01\xac\x02\x01"s);
  EXPECT_EQ(to_frame<Request>(AwaitJob{5}), "\0\0\0\x04\x01\x04\x01\x05"s);
}

TEST(Codec, ReadsRecordsWithFewerOrMoreFields) {
  const auto newer = must(decode<std::vector<Newer>>(encode(std::vector<Older>{{"a"}, {"b"}})));
  EXPECT_EQ(newer.at(1).name, "b");
  EXPECT_EQ(newer.at(1).count, 7);
  EXPECT_EQ(must(decode<std::vector<Older>>(encode(std::vector<Newer>{{"a", -1}, {"b", 2}}))).at(1).name,
            "b");
}

TEST(Codec, TellsWhatOnlyALaterReleaseKnows) {
  EXPECT_EQ(must(decode_what_is_known<Older>(encode(Newer{"a", 0}))).unknown, Unknown::nothing);
  EXPECT_EQ(must(decode_what_is_known<Older>(encode(Newer{"a", 1}))).unknown, Unknown::field_in_use);

  // A request of kind 99 inside a Question: the ticket is still read, so the refusal can be addressed.
  const std::string bytes = encode(std::pair{7, Caller{}}).substr(1) + encode(99) + encode(Older{"x"});
  const auto question = must(decode_what_is_known<Question>(encode(bytes)));
  EXPECT_EQ(question.unknown, Unknown::kind);
  EXPECT_EQ(question.value.ticket, 7);
}

TEST(Features, AnEmptyListStandsForTheFirstRelease) {
  const Request limited = Submit{.spec = {.memory_limit = "1GB"}};
  EXPECT_EQ(first_missing(features_needed(limited), {}), std::nullopt);
  EXPECT_EQ(first_missing(features_needed(limited), our_features()), std::nullopt);
  EXPECT_EQ(first_missing({"submit", "later"}, {}), "later");
  EXPECT_EQ(error_of(check_support("Host h2", features_needed(limited), {"submit"})),
            "Host h2 runs a nodewardd that does not support memory-limit; upgrade it");
}

// Written again, a frame has gained only empty fields, which are zero bytes, and so longer lengths.
template <typename T>
void expect_frame_survives(const std::string& frame, std::set<std::size_t>& kinds_seen) {
  const Decoded<T> decoded = must(from_frame<T>(frame.substr(kLengthBytes)));
  EXPECT_EQ(decoded.unknown, Unknown::nothing);
  kinds_seen.insert(decoded.value.index());
  const std::string again = to_frame(decoded.value);
  EXPECT_GE(again.size(), frame.size());
  if (again.size() == frame.size()) {
    EXPECT_EQ(again, frame);
  }
  // No field has moved: the frame's texts are still there, in their order. A last capital after a small
  // letter is the length of the next record, which may have grown.
  const std::regex word{"[A-Za-z_/]{5,}"};
  const std::regex next_length{"([a-z])[A-Z]$"};
  std::size_t position = 0;
  for (std::sregex_iterator at{frame.begin(), frame.end(), word}; at != std::sregex_iterator{}; ++at) {
    const std::string text = std::regex_replace(at->str().substr(2), next_length, "$1");
    EXPECT_NE(position = again.find(text, position), std::string::npos) << at->str();
  }
}

TEST(Codec, ReadsAndWritesTheRecordedFramesOfTheFirstRelease) {
  std::ifstream recorded{NODEWARD_STORED "/frames.txt"};
  std::map<std::string, std::set<std::size_t>> kinds;
  for (std::string type, digits; recorded >> type >> digits;) {
    SCOPED_TRACE(type + " " + digits.substr(0, 16));
    std::string frame;
    for (std::size_t at = 0; at < digits.size(); at += 2)
      frame += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
    if (type == "message") expect_frame_survives<Message>(frame, kinds[type]);
    if (type == "request") expect_frame_survives<Request>(frame, kinds[type]);
    if (type == "reply") expect_frame_survives<Reply>(frame, kinds[type]);
  }
  EXPECT_GE(kinds["message"].size(), 11);
  EXPECT_GE(kinds["request"].size(), 10);
  EXPECT_GE(kinds["reply"].size(), 8);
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
  EXPECT_EQ(must(decode<Hold>(encode(Hold{.amount = HUGE_VAL}))).amount, std::numeric_limits<double>::max());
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
