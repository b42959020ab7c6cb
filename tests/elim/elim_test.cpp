#include <climits>
#include <cmath>

#include "elim/cadence.hpp"
#include "elim/lim.hpp"
#include "elim/problem_log.hpp"
#include "elim/protocol.hpp"
#include "tests/support/support.hpp"

namespace nodeward::elim {
namespace {

using namespace std::chrono_literals;

// The reports in `output`, fed a byte at a time, with "!" for a broken one and "?" for other junk.
std::string reports_in(std::string_view output) {
  ReportReader reader;
  std::string seen;
  const auto on_report = [&](const std::vector<Pair>& pairs) {
    seen += "[";
    for (const Pair& pair : pairs) seen += pair.name + "=" + pair.value + ";";
    seen += "]";
  };
  for (const char& byte : output)
    reader.feed({&byte, 1}, {on_report, [&](std::string_view, ReportReader::Breach breach) {
                               seen += breach == ReportReader::Breach::banner ? "?" : "!";
                             }});
  return seen;
}

TEST(ReportReader, TakesWhatALimTakes) {
  EXPECT_EQ(reports_in("2 a 1 b 2\n0\n"), "[a=1;b=2;][]");
  EXPECT_EQ(reports_in("1 a 1 1 a 2 "), "[a=1;][a=2;]");
  EXPECT_EQ(reports_in("\n2\r\na 1\r\nb 2\r\n"), "[a=1;b=2;]");
}

TEST(ReportReader, DropsBrokenReportsAndFindsTheNextGoodOne) {
  EXPECT_EQ(reports_in("1 a 12"), "");
  EXPECT_EQ(reports_in("2 a 5\n1 b 6\n"), "![b=6;]");
  EXPECT_EQ(reports_in("2 a 5 b\n1 c 6\n"), "![c=6;]");
  EXPECT_EQ(reports_in("starting 1 a 1\n1 b 2\n"), "?[b=2;]");
  EXPECT_EQ(reports_in("1 a 1 b 2\n1 c 3\n"), "[a=1;]![c=3;]");
  EXPECT_EQ(reports_in("-1 a 1\n99999999 a 1\n1 a=b 1\n"), "\?\?!");
  EXPECT_EQ(reports_in("1 " + std::string(40, 'n') + " 1\n"), "!");
}

TEST(Values, OnlyThoseThatAtofReadsWholeAreNumbers) {
  for (const char* good : {"0", "-1.5", "+3", "1e3", ".5", "2147483647"})
    EXPECT_TRUE(is_valid_number(good)) << good;
  for (const char* bad : {"-", "nan", "inf", "N/A", "11,50", "5%", "3e9", "+-1", "0x10"})
    EXPECT_FALSE(is_valid_number(bad)) << bad;
}

TEST(Values, OursAreFiniteAndNeverReadAsUnknown) {
  EXPECT_EQ(format_value(12.46, 1), "12.5");
  EXPECT_EQ(format_value(0.049, 2), "0.05");
  EXPECT_EQ(format_value(-99.96, 1), "-100.0");
  EXPECT_EQ(format_value(0, 0), "0");
  EXPECT_EQ(format_value(NAN, 1), std::nullopt);
  EXPECT_LT(std::stof(format_value(1e300, 0).value_or("")), std::stof(std::string{kUnknownValue}));
}

TEST(ComposeLine, FitsOneAtomicWriteAndGoesRound) {
  std::vector<Pair> pairs(500);
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {formatted("resource{}", i), "100"};
  std::string line;
  const std::size_t taken = compose_line(pairs, 499, line);
  EXPECT_LE(line.size(), PIPE_BUF);
  EXPECT_TRUE(line.starts_with(formatted("{} resource499 100 resource0 100 ", taken)));
  EXPECT_TRUE(line.ends_with(formatted(" resource{} 100\n", taken - 2)));
}

TEST(Withdrawal, NeverMakesAHostLookRich) {
  EXPECT_EQ(withdrawal_value({}, Lim::Kind::ibm), kUnknownValue);
  EXPECT_EQ(withdrawal_value({.increasing = false}, Lim::Kind::ibm), "0");
  EXPECT_EQ(withdrawal_value({.increasing = false}, Lim::Kind::open), kUnknownValue);
  EXPECT_EQ(withdrawal_value({.increasing = false, .shared = true}, Lim::Kind::open), "0");
  EXPECT_FALSE(describe_resource(settings::SiteResources{}, "tmp").increasing);
}

TEST(Cadence, KeepsToItsGridButNeverCatchesUp) {
  const TimePoint start{1h};
  Cadence cadence{60s, 15s, start};
  EXPECT_EQ(cadence.next_sample(), start + 1s);
  cadence.on_printed(true, start + 1100ms);
  EXPECT_EQ(cadence.next_sample(), start + 61s);
  cadence.on_printed(true, start + 500s);
  EXPECT_EQ(cadence.next_sample(), start + 560s);
}

TEST(Cadence, ALateLineDoesNotShortenTheLeastGap) {
  const TimePoint start{1h};
  Cadence cadence{15s, 15s, start};
  cadence.on_printed(true, start + 1200ms);
  EXPECT_EQ(cadence.next_sample(), start + 16200ms);
}

TEST(Cadence, NewsGoesOutBetweenSamplesOnlyWhereItDelaysNone) {
  const TimePoint start{1h};
  Cadence cadence{60s, 15s, start};
  EXPECT_EQ(cadence.next_news(start), start + 1s);
  cadence.on_printed(true, start + 1s);
  EXPECT_EQ(cadence.next_news(start + 2s), start + 16s);
  EXPECT_EQ(cadence.next_news(start + 30s), start + 30s);
  EXPECT_EQ(cadence.next_news(start + 50s), start + 61s);
}

TEST(RateLimit, HoldsBackRepeatsAndFloods) {
  RateLimit limit;
  const TimePoint start{1s};
  EXPECT_TRUE(limit.admits("a", start));
  EXPECT_FALSE(limit.admits("a", start + 59min));
  EXPECT_TRUE(limit.admits("a", start + 60min));
  int admitted = 0;
  for (int i = 0; i < 1000; ++i) admitted += limit.admits(std::to_string(i), start + 2h) ? 1 : 0;
  EXPECT_EQ(admitted, 20);
  EXPECT_TRUE(limit.admits("later", start + 2h + 1min));
}

}  // namespace
}  // namespace nodeward::elim
