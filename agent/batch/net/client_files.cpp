#include "agent/batch/net/client_files.hpp"

#include "agent/base/files.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::net {
namespace {

// LSF reads it from lsb.params, but Nextflow looks in lsf.conf.
constexpr std::string_view kAlsoInLsfConf = "RESOURCE_RESERVE_PER_TASK";

std::string checksum_line(std::string_view body) {
  return formatted("# Checksum {:016x}\n", stable_hash(body));
}

bool belongs_in_lsf_conf(std::string_view key) { return key.starts_with("LSF_") || key.starts_with("LSB_"); }

}  // namespace

std::string client_files_directory(const std::string& state_directory) {
  return state_directory + "/for-clients";
}

protocol::Settings lsf_conf_settings(const std::string& directory, const protocol::Settings& parameters) {
  protocol::Settings settings{
      {"LSF_CONFDIR", directory},  {"LSF_ENVDIR", directory},    {"LSB_CONFDIR", directory + "/lsbatch"},
      {"LSB_SHAREDIR", directory}, {"LSF_SERVERDIR", directory}, {"LSF_LIBDIR", directory}};
  std::ranges::copy_if(parameters, std::back_inserter(settings), [](const auto& each) {
    return belongs_in_lsf_conf(each.first) || each.first == kAlsoInLsfConf;
  });
  return settings;
}

Result<> check_client_files_are_unedited(const std::string& directory) {
  std::vector<std::string> paths{directory + "/lsf.conf"};
  for (const std::string& cluster : list_directory(directory + "/lsbatch"))
    paths.push_back(formatted("{}/lsbatch/{}/configdir/lsb.params", directory, cluster));
  for (const std::string& path : paths) {
    const std::string text = read_file(path).value_or("");
    const std::size_t at = text.find("# Checksum ");
    const std::size_t end = text.find('\n', at);
    if (end == std::string::npos ||
        (at == 0 && text.substr(0, end + 1) == checksum_line(text.substr(end + 1))))
      continue;
    static_cast<void>(write_file(path + ".edited", text, 0644));
    return fail(
        "{0} has been edited, but nodewardd writes that file, and the edit has no effect. It is kept as "
        "{0}.edited. "
        "Make the change in the directory that the file's comment names",
        printable(path));
  }
  return Ok{};
}

Result<> write_client_files(const std::string& directory, const std::string& original,
                            const std::string& cluster, const protocol::Settings& parameters) {
  const std::string head =
      "# nodewardd writes this file for other tools to read. Changing it has no effect.\n"
      "# Put settings in a file of this name in nodewardd's --conf, by default /etc/nodeward.\n";
  const auto save = [](const std::string& path, const std::string& text) {
    return replace_file(path, checksum_line(text) + text, 0444, Sync::no);
  };
  std::string lsf_conf = formatted("{}{}=\"{}\"\n", head, syntax::kOriginalDirectoryKey, original);
  for (const auto& [key, value] : lsf_conf_settings(directory, parameters))
    lsf_conf += formatted("{}={}\n", key, contains(value, ' ') ? "\"" + value + "\"" : value);
  std::string lsb_params = formatted("{}Begin Parameters\n", head);
  for (const auto& [key, value] : parameters) {
    if (!belongs_in_lsf_conf(key)) lsb_params += formatted("{} = {}\n", key, value);
  }
  std::string path = directory;
  NW_TRY(make_directory(path, 0755));
  NW_TRY(save(path + "/lsf.conf", lsf_conf));
  for (const std::string_view folder :
       {std::string_view{"lsbatch"}, base_name(cluster), std::string_view{"configdir"}})
    NW_TRY(make_directory(path.append("/").append(folder), 0755));
  return save(path + "/lsb.params", lsb_params + "End Parameters\n");
}

Result<std::string> lsf_commands_directory() {
  const Result<std::string> installed = find_own_file("lsf-bin");
  const Result<std::string> built = find_own_file("../lsf-bin");
  return installed || !built ? installed : resolve_path("/", *built);
}

}  // namespace nodeward::net
