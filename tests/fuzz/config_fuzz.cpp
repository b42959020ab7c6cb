#include "agent/base/text.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/ops/setup/file_edit.hpp"
#include "elim/indices.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace nodeward {
namespace {

// The editor numbers lines as the reader does: a line put before an End is that section's last.
void edit(const std::string& text, const syntax::Document& document) {
  Result<setup::FileEdit> draft = setup::FileEdit::of(text);
  if (!draft) return;
  require(draft->bytes() == text);
  if (document.sections.empty() || !document.sections.front().end) return;
  draft->insert_before(document.sections.front().end->first_number, "added");
  const auto edited = syntax::parse_document(draft->bytes(), "/nonexistent/conf");
  require(edited && edited->sections.front().lines.back().text == "added");
  require(draft->diff("conf").find("\n+added\n") != std::string::npos);
}

}  // namespace
}  // namespace nodeward

void nodeward::fuzz(const std::string& input) {
  // #INCLUDE would have the fuzzer read this machine's files.
  std::string text = input;
  std::ranges::replace(text, '/', '_');
  const auto document = syntax::parse_document(text, "/nonexistent/conf");
  if (!document) return;
  edit(text, *document);
  const auto own = settings::parse_nodeward_conf(
      *document, {settings::Scope::all, "node07.example.org", elim::vocabulary()});
  require(own.mistakes.empty() || own.mistakes.front().starts_with("/nonexistent/conf:"));

  // Each reader passes over the sections of the others. The two Host sections differ, so they take turns.
  config::Documents files{.lsf_shared = *document, .lsb_params = *document, .lsb_queues = *document};
  (text.find("HOST_NAME") == std::string::npos ? files.lsf_cluster : files.lsb_hosts) = *document;
  if (document->sections.empty()) files.lsf_conf = *document;
  const auto cluster = config::parse_cluster(files, [](std::string_view /*message*/) {});
  require(cluster || cluster.error().message.starts_with("/nonexistent/conf:"));
  if (!cluster) return;
  require(cluster->find_queue(cluster->parameters.default_queue) != nullptr);
  require(!summarise(*cluster).empty());
  const std::vector<std::string> known{"n1", "n2.example.org"};
  const auto choices = config::choose_hosts(text, cluster->rules.named, known, false);
  require(!choices || choices->size() == known.size());
}
