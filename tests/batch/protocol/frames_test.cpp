// One frame of each kind, beside the value that it stands for. If a frame here changes, so must
// kProtocolVersion.
#include <set>

#include "agent/batch/protocol/frame.hpp"
#include "tests/support/support.hpp"

namespace nodeward::protocol {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

template <typename T>
void expect_frames(const std::vector<std::pair<T, std::string>>& cases) {
  std::set<std::size_t> kinds;
  for (const auto& [value, digits] : cases) {
    std::string body;
    for (std::size_t at = 0; at < digits.size(); at += 2)
      body += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
    std::string written;
    for (const char byte : to_frame(value).substr(kLengthBytes))
      written += formatted("{:02x}", static_cast<unsigned char>(byte));
    EXPECT_EQ(written, digits) << value.index();
    const Result<T> read = from_frame<T>(body);
    EXPECT_TRUE(read && encode(*read) == encode(value)) << value.index();
    kinds.insert(value.index());
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<T>);
}

constexpr JobId kJob{.number = 12, .index = 3};
constexpr RunId kRun{.job = kJob, .started = Time{99ms}};

TEST(Frames, BeginWithTheirLengthAndTheVersion) {
  EXPECT_EQ(to_frame<Request>(AwaitJob{5}), "\0\0\0\x04\x02\x04\x01\x05"s);
  EXPECT_THAT(
      error_of(from_frame<Request>("\x01\x04\x01\x05")),
      HasSubstr("version 1 of nodeward's protocol, and this side version 2; install the same release"));
}

TEST(Frames, OfRequests) {
  const TaskName task{.job = kJob, .host = "h", .number = 7};
  expect_frames<Request>({
      {Submit{.spec = {.name = "a",
                       .command = "b",
                       .queue = "c",
                       .requirements = {"d"},
                       .min_slots = 2,
                       .max_slots = 4,
                       .run_limit = 60s,
                       .core_limit = "e"},
              .payload = {.text = "f", .environment = {"g=h"}, .umask = 7}},
       "020043380161016201630101640204000000000000013c0000000000000000020000020000010000000002000000000000000"
       "0000000000000000165090166000103673d6807"},
      {ListJobs{.filter = {.ids = {kJob},
                           .user = "u",
                           .queue = "q",
                           .hosts = "h",
                           .name = "n",
                           .project = "p",
                           .job_group = "g",
                           .statuses = {JobStatus::held}},
                .after = {5},
                .wants_details = true},
       "02011d1701020c03017501710168016e01700167010550535553500205000001"},
      {SignalJobs{.action = SignalJobs::Action::signal, .signal = 10, .only_latest = true},
       "02020d080000000000000000040a0001"},
      {ForceJob{.id = kJob, .hosts = "h"}, "020305020c030168"},
      {AwaitJob{.number = 300}, "020402ac02"},
      {DescribeCluster{.hosts = "h", .wants_machines = true}, "020503016801"},
      {TakeSnapshot{}, "020600"},
      {SetGate{.names = "h", .closes = true, .comment = "c", .lock = "l"}, "020708000168010163016c"},
      {ListGateEvents{.is_queue = true, .names = "q"}, "020803010171"},
      {Reconfigure{.restarts_elims = true}, "0209020001"},
      {StartTask{.task = task, .payload = {.text = "t"}, .directory = "/", .rank = 2, .has_input = true},
       "020a1206020c03016807050174000012012f010201"},
      {ReadTask{.task = task,
                .output_offset = 4,
                .errors_offset = 5,
                .interrupts = true,
                .input = "i",
                .input_offset = 6},
       "020b0f06020c030168070405000101690600"},
      {PutFile{.host = "h", .name = "n", .offset = 9, .bytes = "b"}, "020c070168016e090162"},
      {GetFile{.host = "h", .name = "n"}, "020d040168016e"},
  });
}

TEST(Frames, OfReplies) {
  expect_frames<Reply>({
      {Refusal{.reason = "r", .may_pass = true}, "02000401720100"},
      {Submitted{.number = 12, .queue = "q", .warnings = {"w"}}, "0201060c0171010177"},
      {JobList{.jobs = {{.submission = {.number = 12},
                         .job = {.id = kJob, .state = Job::State::exited, .exit_code = 9},
                         .status = JobStatus::exited,
                         .priority = 50}},
               .has_more = true},
       "02026d016a430c070500000000000000310000000001010000000000000000000000000000000200000200000100000000020"
       "0000000000000000000000000000000000000000000001d020c03030000000000000000000001090008000000000000000000"
       "0000044558495432000001"},
      {Outcomes{.lines = {{true, "l"}}}, "020305010301016c"},
      {Text{.text = "t"}, "0204020174"},
      {GateEvents{.events = {{.name = "h",
                              .closes = true,
                              .close = {.lock = "l", .comment = "c", .user = "u", .time = Time{99ms}}}}},
       "02050e010c0001680107016c0163017563"},
      {TaskOutput{.output = "o", .errors = "e", .exit_code = 3, .input_bytes = 4}, "020607016f0165010304"},
      {ClusterView{.name = "c",
                   .dispatcher = "d",
                   .administrators = {"a"},
                   .hosts = {{.name = "h", .slots = 8, .faults = {"f"}}},
                   .queues = {{.name = "q", .priority = 30}},
                   .parameters = {{"k", "v"}}},
       "02073d0163016401016100011c0168026f6b0108050000000000000000000000000000000101660000010d0171001e0001050"
       "0000000000000000104016b0176"},
  });
}

TEST(Frames, OfMessages) {
  expect_frames<Message>({
      {Refusal{.reason = "r", .may_have_worked = true}, "02000401720001"},
      {Heartbeat{.timeout = 100ms}, "02010164"},
      {Hello{
           .host = "h",
           .facts = {.boot_id = "b", .spool_id = "s", .allowed_cpus = {0, 1}, .only_user = 5, .release = "r"},
           .process = 7},
       "02021c01681101620173000003302d31000105000172000600000000000007"},
      {Welcome{.measured = {{.name = "m"}}, .interval = 60s, .restarts_elims = true, .cluster_name = "c"},
       "020317010f016d074e756d657269630001000000013c01016300"},
      {Load{.numbers = {{"n", 2.0}},
            .texts = {{"t", "v"}},
            .claimed_cpus = {1},
            .checks_health = true,
            .faults = {"f"}},
       "02041a010b016e80808080808080804001040174017601310001010166"},
      {RunReport{.run = kRun,
                 .usage = {.pid = 44},
                 .end = RunEnd{.exit_code = 9, .reason = "r", .was_lost = true},
                 .spooled_output = "o"},
       "02051b04020c0363082c000000000000000109010901720001000000016f"},
      {Start{.control = {.run = kRun},
             .role = Start::Role::task,
             .task = 7,
             .host = "h",
             .shares = {{.host = "s", .slots = 2}},
             .starter = "t",
             .serial = 8},
       "0206660704020c036300000207016843000705000000000000003100000000010100000000000000000000000000000002000"
       "00200000100000000020000000000000000000000000000000000000000000000040000001201060173020000000001740000"
       "08000000"},
      {Control{.run = kRun, .desired_state = Control::DesiredState::kill, .signals = {10}},
       "02070804020c036303010a"},
      {Release{.run = kRun}, "02080504020c0363"},
      {Question{.ticket = 7,
                .caller = {.account = {.uid = 5, .gid = 6, .name = "u"}, .host = "h"},
                .request = AwaitJob{12}},
       "02090f070906050600017500016804010c00"},
      {Answer{.ticket = 7, .reply = Text{"t"}}, "020a050704020174"},
      {Withdrawal{.ticket = 7}, "020b0107"},
  });
}

}  // namespace
}  // namespace nodeward::protocol
