#include "agent/batch/net/client_files.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::net {
namespace {

bool belongs_in_lsf_conf(std::string_view key) { return key.starts_with("LSF_") || key.starts_with("LSB_"); }

}  // namespace

std::string client_files_directory(const std::string& state_directory) {
  return state_directory + "/for-clients";
}

protocol::Settings lsf_conf_settings(const std::string& directory, const protocol::Settings& parameters) {
  protocol::Settings settings{{"LSF_CONFDIR", directory},
                              {"LSF_ENVDIR", directory},
                              {"LSB_CONFDIR", directory + "/lsbatch"},
                              {"LSB_SHAREDIR", directory}};
  std::ranges::copy_if(parameters, std::back_inserter(settings),
                       [](const auto& each) { return belongs_in_lsf_conf(each.first); });
  return settings;
}

Result<> write_client_files(const std::string& directory, const std::string& original,
                            const std::string& cluster, const protocol::Settings& parameters) {
  constexpr std::string_view kHead =
      "# nodewardd writes this file for other tools to read. Changing it has no effect.\n";
  std::string lsf_conf = formatted("{}{}=\"{}\"\n", kHead, syntax::kOriginalDirectoryKey, original);
  for (const auto& [key, value] : lsf_conf_settings(directory, parameters))
    lsf_conf += formatted("{}={}\n", key, contains(value, ' ') ? "\"" + value + "\"" : value);
  std::string lsb_params = formatted("{}Begin Parameters\n", kHead);
  for (const auto& [key, value] : parameters) {
    if (!belongs_in_lsf_conf(key)) lsb_params += formatted("{} = {}\n", key, value);
  }
  std::string path = directory;
  NW_TRY(make_directory(path, 0755));
  NW_TRY(replace_file(path + "/lsf.conf", lsf_conf, 0644, Sync::no));
  for (const std::string_view folder :
       {std::string_view{"lsbatch"}, base_name(cluster), std::string_view{"configdir"}})
    NW_TRY(make_directory(path.append("/").append(folder), 0755));
  return replace_file(path + "/lsb.params", lsb_params + "End Parameters\n", 0644, Sync::no);
}

Result<std::string> lsf_commands_directory() {
  const Result<std::string> installed = find_own_file("lsf-bin");
  const Result<std::string> built = find_own_file("../lsf-bin");
  return installed || !built ? installed : resolve_path("/", *built);
}

}  // namespace nodeward::net
