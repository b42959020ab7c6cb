// nodeward-shepherd: the fork server, which nodewardd starts.
#include "agent/batch/runner/fork_server.hpp"

int main(int argc, char** argv) {
  if (argc == 2 && argv[1][0] == '/') return nodeward::runner::run_fork_server(argv[1]);
  nodeward::complain(nodeward::runner::kForkServerName, "this program is started by nodewardd");
  return 2;
}
