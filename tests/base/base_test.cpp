#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/options.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "tests/support/support.hpp"

namespace nodeward {
namespace {

TEST(Fd, MoveAssignmentClosesTheOldDescriptorAndKeepsTheNew) {
  Pipe pipe = must(make_pipe());
  const int old_fd = pipe.read_end.get();
  const int new_fd = pipe.write_end.get();
  pipe.read_end = std::move(pipe.write_end);
  EXPECT_EQ(::fcntl(old_fd, F_GETFD), -1);
  EXPECT_EQ(::fcntl(new_fd, F_GETFD), FD_CLOEXEC);
}

// The values are those of libstdc++ 12's std::hash, which made the hashes that are stored.
TEST(StableHash, KeepsItsValues) {
  EXPECT_EQ(stable_hash(""), 0x553e93901e462a6eU);
  EXPECT_EQ(stable_hash("abc"), 0x32d82bf8ed3dba39U);
  EXPECT_EQ(stable_hash("12345678"), 0x8c5b90a33a04dca5U);
  EXPECT_EQ(stable_hash("/var/lib/nodeward/é"), 0x39685c3ae0947d6fU);
}

TEST(Files, AnEndlessFileIsRefused) {
  EXPECT_THAT(error_of(read_file("/dev/zero", 8192)), HasSubstr("8 KiB"));
}

TEST(Files, PathsFold) {
  EXPECT_EQ(resolve_path("/dev/disk/by-id", "../../sda"), "/dev/sda");
  EXPECT_EQ(resolve_path("/a", "/b//./c/"), "/b/c");
  EXPECT_EQ(resolve_path("/", "../.."), "/");
  EXPECT_EQ(directory_name("/elim"), "/");
  EXPECT_EQ(directory_name("elim"), ".");
}

TEST(Text, NumbersAreWholeAndFinite) {
  EXPECT_EQ(parse_number("0.5"), 0.5);
  for (const char* bad : {"", "nan", "inf", "1e999", "11,50", "5s", " 5"})
    EXPECT_FALSE(parse_number(bad)) << bad;
  EXPECT_EQ(parse_integer<int>("055711"), 55711);
  EXPECT_FALSE(parse_integer<int>("99999999999"));
}

TEST(Text, PrintableEscapesControlsAndKeepsLanguages) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("磁盘"), "磁盘");
  EXPECT_EQ(printable("\xc2\x9b\xff"), "\\xc2\\x9b\\xff");
}

TEST(Text, SuggestsOnlyNearMisses) {
  constexpr auto kKnown = std::to_array<std::string_view>({"hosts", "ptile", "block"});
  EXPECT_EQ(suggest("host", kKnown), "; did you mean `hosts`?");
  EXPECT_EQ(suggest("zebra", kKnown), "; expected hosts, ptile or block");
}

TEST(Text, NamesLookalikes) {
  EXPECT_EQ(describe_lookalike("＝5"), "`＝` is a full-width character; type `=` instead");
  EXPECT_EQ(describe_lookalike("｜"), "`｜` is a full-width character; type `|` instead");
  EXPECT_FALSE(describe_lookalike("&& x"));
}

TEST(TextTable, AlignsAndEscapes) {
  TextTable table{"lr"};
  table.add({"name", "1"});
  table.add({"\a", "100"});
  EXPECT_EQ(table.text(), "name    1\n\\x07  100\n");
}

TEST(Options, NameTheWordAtFault) {
  static constexpr auto kOptions = std::to_array<Option>({{"tasks", 'n', "N", ""}});
  const Command command{.name = "x", .options = kOptions, .options_end_at_first_operand = true};
  const auto read = [&](const std::vector<std::string>& argv) { return read_arguments(command, argv); };
  EXPECT_THAT(must(read({"x", "-n2", "ls", "-n", "-l"})).operands, ElementsAre("ls", "-n", "-l"));
  EXPECT_THAT(error_of(read({"x", "--nope"})), HasSubstr("unknown option `--nope`"));
  EXPECT_THAT(error_of(read({"x", "-qn2"})), HasSubstr("unknown option `-q`"));
  EXPECT_THAT(error_of(read({"x", "-n"})), HasSubstr("`-n` needs a value"));
  EXPECT_THAT(error_of(must(read({"x", "-n0"})).integer("tasks", 1, 9)), HasSubstr("from 1 to 9, not `0`"));
}

TEST(Trust, LooksAtEveryLinkAndDirectoryOnTheWay) {
  const TempTree tree;
  const std::array me{::geteuid()};
  tree.write("open/safe/program", "");
  for (const char* name : {"open", "open/safe", "open/safe/program"}) ::chmod(tree.path(name).c_str(), 0755);
  std::filesystem::create_symlink("open/safe/program", tree.path("link"));
  EXPECT_EQ(error_of(check_only_administrators_can_change(tree.path("link"), me)), "(no error)");
  ::chmod(tree.path("open").c_str(), 0777);
  EXPECT_THAT(error_of(check_only_administrators_can_change(tree.path("link"), me)),
              HasSubstr("/open has mode 0777"));
  std::filesystem::create_symlink("loop", tree.path("loop"));
  EXPECT_THAT(error_of(check_only_administrators_can_change(tree.path("loop"), me)), HasSubstr("too many"));
}

}  // namespace
}  // namespace nodeward
