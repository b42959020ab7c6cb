#include "agent/lsf/resreq/requirement.hpp"
#include "tests/support/support.hpp"

namespace nodeward::resreq {
namespace {

std::string canonical(const std::vector<std::string>& texts) {
  const Requirement requirement = must(parse_requirement(texts));
  std::string printed = to_string(requirement);
  EXPECT_TRUE(must(parse_requirement({&printed, 1})) == requirement) << printed;
  return printed;
}

std::string refusal(const std::vector<std::string>& texts) { return error_of(parse_requirement(texts)); }

TEST(Requirement, PrintsACanonicalFormThatParsesToTheSameValue) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  ", ""},
      {"swap>15&&linux order [ -cpu:idle ]", "select[swp > 15 && linux] order[-r1m:it]"},
      {"bigmem && span[hosts=-1]&&same[type]same[model:type]",
       "select[bigmem] span[hosts=-1] same[type:model]"},
      {"select[((a||b))&&!(c)&&-(1+2)*3<=4/(5-6)]", "select[(a || b) && !c && -(1 + 2) * 3 <= 4 / (5 - 6)]"},
      {"select[a-(b-c)>a- -1||b&&c]", "select[a - (b - c) > a - -1 || b && c]"},
      {"select[type=cpu&&hname!=\"n-1]\"&&defined (fast)]",
       "select[type == cpu && hname != 'n-1]' && defined(fast)]"},
      {"select[mem>=.50gb&&tmp<1e3&&hname==n1.example.org]",
       "select[mem >= 0.5GB && tmp < 1000 && hname == n1.example.org]"},
      {"rusage[a=1:b=2G/task:duration=90:decay=1:c=3,d=4:duration=7200s]",
       "rusage[a=1:duration=90m:decay=1, b=2GB/task:duration=90m:decay=1, c=3, d=4:duration=2h]"},
      {"rusage[v2=1||v1=1] rusage[mem=5.00]", "rusage[v2=1, mem=5 || v1=1, mem=5]"},
      {"order[!-slots] span[ptile=!,A:16, B:20]", "order[!-slots] span[ptile='!',A:16,B:20]"},
      {"span[ptile=A:2]", "span[ptile=A:2]"},
      {"span[stripe]", "span[stripe]"},
      {"r1m<1e-3&&tmp<1E-mem&&1<logins rusage[mem=1e+06]",
       "select[r1m < 0.001 && tmp < 1EB - mem && 1 < logins] rusage[mem=1000000]"},
      {"cu[excl:maxcus=2:PREF=Compact:type=rack:usablecuslots=8]",
       "cu[type=rack:pref=compact:maxcus=2:usablecuslots=8:excl]"},
      {"affinity[mcm]", "affinity[numa(1)*1]"},
      {"affinity[numa(2,same=socket):distribute=any]", "affinity[numa(2,same=socket)*1]"},
      {"affinity[CPU(2, exclusive=(core), same=socket)*3: "
       "distribute=pack(numa=1):membind=interleave:cpubind=core]",
       "affinity[thread(2,same=socket,exclusive=(core,injob))*3:cpubind=core:membind=interleave:distribute="
       "pack(numa=1)]"},
      {"affinity[core(1,exclusive=(numa,alljobs|intask))]",
       "affinity[core(1,exclusive=(numa,intask|alljobs))*1]"},
  };
  for (const auto& [text, printed] : cases) EXPECT_EQ(canonical({text}), printed) << text;
}

TEST(Requirement, SeveralStringsMerge) {
  EXPECT_EQ(canonical({"a||b order[ut]", "select[c&&d] order[mem]", "span[hosts=1]"}),
            "select[(a || b) && c && d] order[ut:mem] span[hosts=1]");
  EXPECT_THAT(refusal({"span[hosts=1]", "span[ptile=2]"}), HasSubstr("a second span"));
  EXPECT_THAT(refusal({"rusage[mem=1]", "rusage[mem=2]"}), HasSubstr("`mem` is reserved twice"));
}

TEST(Requirement, AnErrorShowsTheCauseTheStringAndACaret) {
  EXPECT_EQ(refusal({"span[host=1]"}),
            "`host` is not a span keyword; did you mean `hosts`?\n  span[host=1]\n       ^");
  EXPECT_EQ(refusal({"a=='é'\t\x1b"}),
            "expected an operator or the end of the section, found `\\x1b`\n  a=='é' \\x1b\n         ^");
}

TEST(Requirement, ErrorsNameTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"“select[a]”", "typographic quote"},
      {"select[mem&gt;4]", "`&gt;` is an HTML entity; type `>`"},
      {"select[a &#38;&#38; b]", "HTML entity"},
      {"span［hosts=1］", "full-width"},
      {"\ufeffselect[a]", "not ASCII"},
      {"select[mem\xa3\xbe"
       "4]",
       "not ASCII"},
      {"select[a & b]", "did you mean `&&`?"},
      {"select[(a | b)]", "did you mean `||`?"},
      {"select[hname!=node-7]", "needs single quotes"},
      {"select[hname!='']", "missing value"},
      {"select[hname=='x]", "never closed"},
      {"select[mem>4XB]", "`4XB` is no number"},
      {"select[exists(a)]", "defined() is the only one"},
      {"\"affinity[core]\"", "quotes left over"},
      {"select[]", "expected a resource or a value"},
      {"a select[b]", "a second select"},
      {"selct[a]", "did you mean `select`?"},
      {"select[a span[hosts=1]", "of select has no `]`"},
      {"select[a] &&", "expected a section"},
      {"rusage=[mem=1]", "no `=` goes"},
      {"rusage[duration=5]", "must follow a resource"},
      {"rusage[mem=1:decay=2]", "not a decay"},
      {"rusage[mem=-1]", "expected an amount"},
      {"rusage[mem=1/slot]", "job, host or task"},
      {"span[ptile=0]", "from 1 to"},
      {"cu[balance:usablecuslots=2]", "do not go together"},
      {"cu[pref=bestfit:balance]", "does not go with"},
      {"affinity[core(0)]", "from 1 to"},
      {"affinity[core(99999999999)]", "from 1 to"},
      {"affinity[numa(1,same=numa)]", "above numa"},
      {"affinity[core:membind=local]", "not a memory policy"},
      {"affinity[core:cpubind=core:cpubind=numa]", "given twice"},
      {"affinity[core:distribute=pack(socket=2)]", "expected `1`"},
      {"2*{select[a]} + 1*{select[b]}", "compound requirements"},
      {"{select[a]} || {select[b]}@4", "alternative requirements"},
      {"rusage[mem=(50 10):duration=(10)]", "multi-phase"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(refusal({text}), HasSubstr(cause)) << text;
}

TEST(Requirement, Limits) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '(') + "a" + std::string(depth, ')');
  };
  EXPECT_EQ(canonical({nested(100)}), "select[a]");
  EXPECT_THAT(refusal({nested(101)}), HasSubstr("100 levels"));
  EXPECT_THAT(refusal({std::string(30000, '!') + "a"}), HasSubstr("100 levels"));
  std::string sum = "aa";
  while (sum.size() < 65536) sum += "+a";
  EXPECT_EQ(refusal({sum}), "(no error)");
  EXPECT_THAT(refusal({sum + " "}), HasSubstr("the limit is 64 KiB"));
}

TEST(Quantity, ConvertsToMb) {
  EXPECT_EQ((Quantity{0.5, 'G'}.in_mb('K')), 512);
  EXPECT_EQ(Quantity{2048}.in_mb('K'), 2);
}

TEST(BindingRequirement, LooksOnlyAtWhatItNeeds) {
  int warnings = 0;
  const auto parse = [&](const std::string& text) {
    return parse_binding_requirement({&text, 1}, [&](std::string_view) { ++warnings; });
  };
  EXPECT_TRUE(must(parse("select[a:b] span[new=1] rusage[mem=(5 1)] affinity[core]")).affinity);
  EXPECT_EQ(warnings, 0);
  EXPECT_FALSE(must(parse("rusage[mem=(5 1)] affinity[core:membind=localonly]")).memory);
  EXPECT_EQ(warnings, 1);
  EXPECT_EQ(must(parse("rusage[a=1:mem=7]affinity[core:membind=localonly]"))
                .memory.value_or(Reservation{})
                .amount.value,
            7);
  EXPECT_THAT(error_of(parse("afinity[core]")), HasSubstr("did you mean `affinity`?"));
  EXPECT_THAT(error_of(parse("core(2)")), HasSubstr("no function"));
}

}  // namespace
}  // namespace nodeward::resreq
