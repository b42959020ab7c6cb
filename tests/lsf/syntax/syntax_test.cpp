#include "agent/lsf/syntax/document.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/lsf/syntax/host_set.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "tests/support/support.hpp"

namespace nodeward::syntax {
namespace {

Document parse(const std::string& text) { return must(parse_document(text, "f")); }

TEST(Document, ReadsAssignmentsAsLsfDoes) {
  const auto lines =
      parse("A=1 # note\nB=\"x # y\"\nC=\"one \\\r\n  two # kept\"\nA=2\nAB=3\nD=\n").loose_lines;
  EXPECT_EQ(find_value(lines, "a"), "2");
  EXPECT_EQ(find_value(lines, "B"), "x # y");
  EXPECT_EQ(find_value(lines, "C"), "one  two # kept");
  EXPECT_EQ(find_value(lines, "D"), "");
  EXPECT_EQ(find_value(lines, "E"), std::nullopt);
  EXPECT_EQ(lines[3].where, "f:5");
}

TEST(Document, TextIsBytes) {
  EXPECT_EQ(find_value(parse("A=caf\xe9\\\nb\n").loose_lines, "A"), "caf\xe9 b");
  EXPECT_EQ(error_of(parse_assignment(parse("\n  A\xa3\xbd"
                                            "1\n")
                                          .loose_lines.at(0))),
            "f:2: expected KEY=value, found `A\\xa3\\xbd1` (the byte \\xa3 at column 4 is neither ASCII nor "
            "UTF-8)");
  EXPECT_EQ(find_value(parse("A=1 # \x95\x5c\nB=2\n").loose_lines, "B"), "2");
}

TEST(Table, ColumnsGoByNameAndBadRowsAreListed) {
  const Table table =
      parse_table(parse("BEGIN resource\nB a C # note\n1 (x (%) ) ()\n1 2\n- (p q) (busy (%))\nend RESOURCE")
                      .sections.at(0));
  ASSERT_EQ(table.rows.size(), 1);
  EXPECT_EQ(table.rows[0]["A"], "p q");
  EXPECT_EQ(table.rows[0]["b"], "");
  ASSERT_EQ(table.mistakes.size(), 2);
  EXPECT_THAT(table.mistakes[1].message, HasSubstr("f:4: 2 values under a header of 3 columns"));
}

TEST(Document, ListsUnbalancedSections) {
  const Document document = parse("Begin A\nBegin B\nEnd C\nEnd\n");
  ASSERT_EQ(document.mistakes.size(), 3);
  EXPECT_EQ(document.mistakes[0].message, "f:1: section `A` has no End");
  EXPECT_EQ(document.mistakes[1].message, "f:3: expected `End B`");
  EXPECT_EQ(document.mistakes[2].message, "f:4: End with no Begin");
}

TEST(Document, IncludesFilesButNotForEver) {
  const TempTree tree;
  tree.write("more", "B=2\n");
  const auto document =
      must(read_document(tree.write("main", "#include the scratch disk\n#INCLUDE \"more\"\n")));
  EXPECT_EQ(find_value(document.loose_lines, "B"), "2");
  EXPECT_THAT(document.mistakes, IsEmpty());
  const auto loop = must(read_document(tree.write("loop", "#INCLUDE \"loop\"\n#INCLUDE \"loop\"\n")));
  EXPECT_THAT(loop.mistakes.at(0).message, HasSubstr("does one include itself?"));
}

TEST(HostList, Matches) {
  const auto includes = [](const char* list, const char* host) {
    return must(host_list_includes(list, host));
  };
  EXPECT_TRUE(includes("h[1-100]", "h100"));
  EXPECT_FALSE(includes("h[1-100]", "h01"));
  EXPECT_TRUE(includes("n[0-999][0-999][0-999]", "n1234567"));
  EXPECT_TRUE(includes("n[1-99999999]", "n7654321"));
  EXPECT_FALSE(includes("n[1-99999999] ~n[7000000-8000000]", "n7654321"));
  EXPECT_TRUE(includes("n1.rack[2-5].org", "n1"));
  EXPECT_TRUE(includes("h[01-03].example.com", "H02"));
  EXPECT_FALSE(includes("h[01-03]", "h2"));
  EXPECT_TRUE(includes("h[5:20]", "h7.example.com"));
  EXPECT_TRUE(includes("hA[1,3]B[1-3]", "hA3B2"));
  EXPECT_FALSE(includes("hA[1,3]B[1-3]", "hA2B2"));
  EXPECT_TRUE(includes("login gpu*", "gpu17"));
  EXPECT_FALSE(includes("all ~gpu*", "gpu17"));
  EXPECT_FALSE(includes("h1.a.org", "h1.b.org"));
  EXPECT_FALSE(includes("*.a.org", "h1"));
  EXPECT_FALSE(
      includes("*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"));
}

TEST(HostList, AFaultShowsOnEveryHost) {
  EXPECT_THAT(error_of(host_list_includes("other[9-1]", "h1")), HasSubstr("runs backwards"));
  EXPECT_THAT(error_of(host_list_includes("other[1-", "h1")), HasSubstr("has no `]`"));
  EXPECT_THAT(error_of(host_list_includes("a,b", "h1")), HasSubstr("separate names with blanks"));
}

TEST(SiteFiles, FollowsLsfConfAndLetsTheEnvironmentOverrideIt) {
  const TempTree tree;
  tree.write("env/lsf.conf", "LSF_CONFDIR=" + tree.path("conf") + "\nLSF_UNIT_FOR_LIMITS=GB\n");
  const std::string shared = tree.write("conf/lsf.shared", "");
  const std::string params = tree.write("conf/lsbatch/c1/configdir/lsb.params", "");
  const Environment environment{{"LSF_ENVDIR=" + tree.path("env"), "LSF_UNIT_FOR_LIMITS=KB"}};
  const SiteFiles files{environment};
  EXPECT_EQ(files.lsf_shared(), shared);
  EXPECT_EQ(files.batch_file("lsb.params"), params);
  EXPECT_EQ(files.parameter("LSF_UNIT_FOR_LIMITS"), "KB");
}

}  // namespace
}  // namespace nodeward::syntax
