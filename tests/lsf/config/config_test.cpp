// What the dispatcher asks of a Cluster. Reading the files is tested through `nodeward check --conf`.
#include "agent/base/text.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/lsf/config/merge.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "tests/support/support.hpp"

namespace nodeward::config {
namespace {

constexpr int at(int day, int hour, int minute = 0) { return (day * 24 + hour) * 60 + minute; }

syntax::Document document_of(const char* text) { return must(syntax::parse_document(text, "file")); }

Cluster sample_cluster() {
  const Documents documents{
      .lsf_conf = document_of("LSF_UNIT_FOR_LIMITS=GB"),
      .lsf_shared = document_of("Begin Resource\nRESOURCENAME TYPE INTERVAL INCREASING\n"
                                "lic Numeric () N\nnfs Numeric 30 N\nos String () ()\nEnd Resource"),
      .lsf_cluster = document_of("Begin ResourceMap\nRESOURCENAME LOCATION\n"
                                 "lic (2@[others] 5@[n[1-2]])\nnfs [all ~n1]\nEnd ResourceMap"),
      .lsb_params = document_of("Begin Parameters\nCOMPUTE_UNIT_TYPES=encl rack!\nEnd Parameters"),
      .lsb_hosts = document_of("Begin HostGroup\nGROUP_NAME GROUP_MEMBER\nlow (n[1-2])\n"
                               "odd (low n3 ~n2)\nidle ()\nEnd HostGroup\n"
                               "Begin ComputeUnit\nNAME MEMBER TYPE\nr1 (e[1-2]) rack\ne1 (low) encl\n"
                               "e2 (n3.lab) encl\ne3 (gpu*) encl\nEnd ComputeUnit")};
  return must(parse_cluster(documents, [](std::string_view message) { ADD_FAILURE() << message; }));
}

std::string chosen(const std::string& list, bool strict = true) {
  const std::vector<std::string> known{"n1", "N2.lab", "n3", "gpu1"};
  const auto choices = choose_hosts(list, sample_cluster().rules.named, known, strict);
  if (!choices) return choices.error().message;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < known.size(); ++i) {
    const auto [is_chosen, preference, is_first] = (*choices)[i];
    if (is_chosen)
      names.push_back(known[i] + (preference > 0 ? formatted("+{}", preference) : "") +
                      (is_first ? "!" : ""));
  }
  return join(names, " ");
}

resreq::Requirement requirement_of(const std::string& text) {
  return must(resreq::parse_requirement({&text, text.empty() ? 0U : 1U}));
}

std::string merged(const std::string& job, const std::string& queue) {
  const auto both =
      merge_with_queue(requirement_of(job), {.requirement = requirement_of(queue)}, sample_cluster());
  return both ? to_string(*both) : both.error().message;
}

TEST(Window, TakesTheNamesOfDays) {
  const Window window = must(parse_days_and_hours("mon - Friday 20:00-06:00; Sat, Sun"));
  EXPECT_TRUE(window.is_open(at(0, 12)) && window.is_open(at(1, 21)) && window.is_open(at(2, 5)));
  EXPECT_FALSE(window.is_open(at(1, 5)) || window.is_open(at(3, 12)));
  EXPECT_TRUE(must(parse_days_and_hours("9-17 Fri-Mon")).is_open(at(0, 9)));
  EXPECT_TRUE(must(parse_days_and_hours("5:19:00-1:8:30")).is_open(at(0, 9)));
  for (const char* text :
       {"", "Mo", "Sat 25:00-1:00", "Mon 1-2 Tue 3-4", "Fri 19:00-Mon 8:30", "2-2", "Sat 5:1:00-6:1:00"})
    EXPECT_FALSE(parse_days_and_hours(text)) << text;
}

TEST(Window, WrapsRoundTheNightAndTheWeekend) {
  const Window window = must(parse_window("5:19:00-1:8:30 20:00-8:30"));
  EXPECT_TRUE(window.is_open(at(0, 12)));
  EXPECT_TRUE(window.is_open(at(2, 20)));
  EXPECT_FALSE(window.is_open(at(2, 8, 30)));
  EXPECT_EQ(window.minutes_to_change(at(5, 18)), 60);
  EXPECT_EQ(window.minutes_to_change(at(5, 19)), at(3, 8, 30) - at(0, 19));
}

TEST(Window, MayNeverChange) {
  for (const char* text : {"", "0:00-24:00", "8-8", "6-18 18-6"}) {
    const Window window = must(parse_window(text));
    EXPECT_TRUE(window.is_open(at(3, 8))) << text;
    EXPECT_EQ(window.minutes_to_change(at(3, 8)), std::nullopt) << text;
  }
  for (const char* text : {"8:00", "25:00-1:00", "1:60-2:00", "8:1:00-1:1:00", "1:8:00-9:00", "8:-9"})
    EXPECT_FALSE(parse_window(text)) << text;
}

TEST(HostRanges, ExpandWithinALimit) {
  EXPECT_THAT(must(syntax::expand_ranges("a[08:10]b[1,3]", 6)),
              ElementsAre("a08b1", "a08b3", "a09b1", "a09b3", "a10b1", "a10b3"));
  EXPECT_EQ(error_of(syntax::expand_ranges("a[08:10]b[1,3]", 5)), "more than 5 names");
  EXPECT_EQ(error_of(syntax::expand_ranges("a[0-18446744073709551615]", 5)), "more than 5 names");
}

TEST(ChooseHosts, ReadsEachKindOfWord) {
  EXPECT_EQ(chosen(""), "n1 N2.lab n3 gpu1");
  EXPECT_EQ(chosen("n2 N3.lab"), "N2.lab n3");
  EXPECT_EQ(chosen("low+2 n3! n1+5"), "n1+5 N2.lab+2 n3!");
  EXPECT_EQ(chosen("others+1 n1 ~n3"), "n1 N2.lab+1 gpu1+1");
  EXPECT_EQ(chosen("all ~odd"), "N2.lab gpu1");
  EXPECT_EQ(chosen("~n[2-9]"), "n1 gpu1");
  EXPECT_EQ(chosen("r1"), "n1 N2.lab n3");
  EXPECT_EQ(chosen("e3 n?+"), "n1+1 N2.lab+1 n3+1 gpu1");
  EXPECT_EQ(chosen("none"), "");
  EXPECT_EQ(chosen("idle"), "");
}

TEST(ChooseHosts, RefusesWhatMeansNothing) {
  for (const std::string word : {"n9", "n[7-9]", "x*", "~n9", "n1+x", "n[1", "n1,n3", "+2"})
    EXPECT_EQ(chosen("n1 " + word), word + ": Bad host name, host group name or cluster name");
  EXPECT_EQ(chosen("n1 n9", false), "n1");
  EXPECT_EQ(chosen(join(std::vector<std::string>(512, "n1"), " ")), "n1");
  EXPECT_THAT(chosen(join(std::vector<std::string>(513, "n1"), " ")), HasSubstr("more than 512"));
}

TEST(HostSettings, FindPoolsAndUnitsOfHostsThatNoRowLists) {
  const Cluster cluster = sample_cluster();
  EXPECT_THAT(cluster.settings_of("n1").pools, ElementsAre(1));
  EXPECT_THAT(cluster.settings_of("n1").measured, IsEmpty());
  EXPECT_THAT(cluster.settings_of("new").pools, ElementsAre(0, 2));
  EXPECT_THAT(cluster.settings_of("new").measured, ElementsAre(kBuiltInCount + 1));
  EXPECT_EQ(cluster.pools[1].value, "5");
  EXPECT_EQ(cluster.pools[2].value, std::nullopt);
  EXPECT_EQ(cluster.settings_of("N2.lab").unit, 1);
  EXPECT_EQ(cluster.settings_of("n3").unit, 2);
  EXPECT_EQ(cluster.settings_of("n3.elsewhere").unit, std::nullopt);
  EXPECT_EQ(cluster.settings_of("gpu77.lab").unit, 3);
  EXPECT_EQ(cluster.units[2].parent, 0);
  EXPECT_EQ(cluster.units[3].parent, std::nullopt);
  EXPECT_EQ(cluster.queues.front().exclusive_unit_level, 1);
}

TEST(Merge, JoinsOrReplacesEachSection) {
  const std::string queue = "select[ut < 1] order[ut] span[hosts=1] same[type] cu[maxcus=1] affinity[core]";
  EXPECT_EQ(merged("", queue), to_string(requirement_of(queue)));
  EXPECT_EQ(
      merged("pg || it order[mem] span[hosts=-1] same[os:type] cu[balance] affinity[numa]", queue),
      to_string(requirement_of("(pg || it) && ut < 1 order[mem] same[os:type] cu[balance] affinity[numa]")));
}

TEST(Merge, CapsReservationsOfBuiltInIndices) {
  const std::string queue = "rusage[mem=2:lic=1:duration=10:decay=1]";
  EXPECT_EQ(merged("rusage[mem=2048MB]", queue),
            "rusage[mem=2048MB:duration=10m:decay=1, lic=1:duration=10m:decay=1]");
  EXPECT_THAT(merged("rusage[lic=9:duration=60]", queue), HasSubstr("lic=9:duration=1h"));
  EXPECT_THAT(merged("rusage[mem=2049MB]", queue), HasSubstr("is more than the queue's"));
  EXPECT_THAT(merged("rusage[mem=1:duration=11]", queue), HasSubstr("lasts longer"));
  EXPECT_EQ(merged("rusage[mem=3]", "rusage[mem=2 || mem=4:lic=1]"), "rusage[mem=3, lic=1]");
}

}  // namespace
}  // namespace nodeward::config
