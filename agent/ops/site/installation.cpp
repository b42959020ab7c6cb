#include "agent/ops/site/installation.hpp"

#include <sys/utsname.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/settings/scheduler_names.hpp"
#include "agent/lsf/settings/site_resources.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/site/lsf_reading.hpp"
#include "agent/ops/site/program_file.hpp"

namespace nodeward::site {
namespace {

constexpr std::string_view kClusterFilePrefix = "lsf.cluster.";

Result<> judge_bytes(const std::string& path, SiteFile& file) {
  const std::string bytes = NW_TRY(read_file(path));
  NW_TRY(check_encoding(bytes, path));
  std::ranges::move(find_misread_lines(bytes, path), std::back_inserter(file.misread));
  return Ok{};
}

Result<SiteFile> read_site_file(const std::string& path) {
  SiteFile file{path, NW_TRY(syntax::read_document(path))};
  NW_TRY(judge_bytes(path, file));
  // LSF tolerates a wrong End. After any other mistake, such as a lost #INCLUDE, rows may be hidden from us.
  for (const Error& mistake : file.document.mistakes) {
    if (mistake.code != syntax::kWrongEnd) return mistake;
  }
  return file;
}

// Drops the sections that this scheduler ignores. Rows added there would look right, and have no effect.
Result<SiteFile> as_read_by(const Result<SchedulerKind>& scheduler, Result<SiteFile> file) {
  if (!file || !scheduler) return file;
  std::vector<syntax::Section>& sections = file->document.sections;
  if (*scheduler != SchedulerKind::ibm_lsf) {
    const auto is_included = [&](const syntax::Line& line) { return line.path != file->path; };
    std::erase_if(sections, [&](const syntax::Section& each) {
      return is_included(each.begin) || is_included(*each.end);
    });
    for (syntax::Section& section : sections) std::erase_if(section.lines, is_included);
    for (const std::string& path : file->document.included)
      file->dropped.push_back(formatted("{} takes #INCLUDE for a comment, and does not read {}",
                                        facts_of(*scheduler).title, printable(path)));
  } else {
    for (const std::string& path : file->document.included) NW_TRY(judge_bytes(path, *file));
  }
  NW_TRY(check_table_headers(file->document));
  if (!file->document.loose_lines.empty()) {
    file->dropped.push_back(
        file->document.loose_lines.front()
            .mistake("LSF ignores this line, because it is in no section; is a Begin line "
                     "missing or commented out?")
            .message);
  }
  std::erase_if(sections, [&](const syntax::Section& each) {
    const bool is_dropped = *scheduler == SchedulerKind::volclava &&
                            equal_ignoring_case(each.name, "Resource") && !each.lines.empty() &&
                            contains(words(lower(each.lines.front().text)), "consumable");
    if (is_dropped)
      file->dropped.push_back(
          each.lines.front()
              .mistake("volclava knows no CONSUMABLE column, and drops this whole section")
              .message);
    return is_dropped;
  });
  const syntax::Section* map = nullptr;
  for (const syntax::Section& section : sections) {
    if (equal_ignoring_case(section.name, "ResourceMap")) map = &section;
    if (equal_ignoring_case(section.name, "Host") && map != nullptr)
      return map->begin.mistake("a ResourceMap counts only after the hosts; move it below the Host section");
  }
  return file;
}

// One for each platform. IBM's lsf.conf seldom names them: profile.lsf does, and sudo drops its variables.
std::vector<std::string> ibm_server_directories(const syntax::SiteFiles& files) {
  std::string tree = files.parameter("LSF_MACHDEP");
  if (tree.empty() && !files.parameter("LSF_TOP").empty())
    tree = formatted("{}/{}", files.parameter("LSF_TOP"), files.parameter("LSF_VERSION"));
  std::vector<std::string> found;
  for (const std::string& platform : list_directory(tree)) {
    std::string directory = formatted("{}/{}/etc", tree, platform);
    if (exists(directory + "/lim")) found.push_back(std::move(directory));
  }
  return found;
}

Result<std::string> find_server_directory(const SiteHints& hints, const syntax::SiteFiles& files,
                                          const Environment& environment, std::vector<std::string> found) {
  std::string directory = hints.server_directory;
  if (directory.empty()) directory = files.parameter("LSF_SERVERDIR");
  if (directory.empty()) {
    utsname names{};
    ::uname(&names);
    const std::string wanted = hints.processor.empty() ? names.machine : hints.processor;
    // IBM's name for a platform need not be the kernel's: aarch64 is armv8.
    std::erase_if(found, [&](const std::string& each) {
      const std::string processor = ProgramFile::read(each + "/lim").processor;
      return processor.empty() ? !directory_name(each).ends_with(wanted) : processor != wanted;
    });
    directory = found.size() == 1 ? found.front() : environment.get("LSF_SERVERDIR");
    if (!found.empty() && !contains(found, directory))
      return fail("LSF_SERVERDIR could be {}; choose with --serverdir", printable(join(found, " or ")));
  }
  if (directory.empty())
    return fail(
        "neither lsf.conf nor the environment sets LSF_SERVERDIR; source LSF's profile, or give --serverdir");
  if (!exists(directory + "/.")) return fail_errno("LSF_SERVERDIR {}", printable(directory));
  return absolute_path(directory);
}

std::optional<SchedulerKind> scheduler_named_in(std::string_view text) {
  const std::string lowered = lower(text);
  const auto has = [&](std::string_view word) { return lowered.find(word) != std::string::npos; };
  // Each of these descends from the next, and may still name it.
  if (has("volclava")) return SchedulerKind::volclava;
  if (has("openlava")) return SchedulerKind::openlava;
  if (has("ibm spectrum lsf") || has("platform lsf")) return SchedulerKind::ibm_lsf;
  return std::nullopt;
}

// By its files alone: running a program of LSF's could start or disturb a daemon.
Result<SchedulerKind> recognise_scheduler(const SiteFile& conf, const Result<std::string>& server_directory) {
  if (server_directory) {
    if (exists(*server_directory + "/melim")) return SchedulerKind::ibm_lsf;
    if (const auto found = scheduler_named_in(read_file(*server_directory + "/lim", 256 * kMiB).value_or("")))
      return *found;
  }
  // Platform Lava, from which the open schedulers descend, has LSF_TOP and an LSF_VERSION of its own.
  constexpr int kFirstVersionWithEgo = 7;
  const std::string version = syntax::find_value(conf.document.loose_lines, "LSF_VERSION").value_or("");
  if (parse_integer<int>(version.substr(0, version.find('.'))) >= kFirstVersionWithEgo ||
      syntax::find_value(conf.document.loose_lines, "LSF_ENABLE_EGO"))
    return SchedulerKind::ibm_lsf;
  if (const auto found = scheduler_named_in(read_file(conf.path).value_or(""))) return *found;
  return fail("cannot tell which scheduler {} belongs to; give --scheduler ibm, volclava or openlava",
              printable(conf.path));
}

bool lists_this_host(const std::string& path) {
  const auto rows = syntax::rows_of(syntax::read_document(path).value_or({}), "Host");
  return std::ranges::any_of(
      rows, [](const syntax::Row& row) { return syntax::same_host(row["HOSTNAME"], this_host_name()); });
}

// Several clusters may share one lsf.shared and one directory.
Result<SiteFile> find_cluster_file(const SiteHints& hints, const syntax::SiteFiles& files,
                                   const SiteFile& shared) {
  std::vector<std::string> paths;
  const auto consider = [&](std::string_view name) {
    const syntax::Document naming{.sections = {{.name = "Cluster", .lines = {{std::string{name}}}}}};
    const auto path = files.cluster_file(naming);
    if (path && base_name(*path).substr(kClusterFilePrefix.size()) == name) paths.push_back(*path);
  };
  if (!trim(hints.cluster).empty()) {
    consider(hints.cluster);
    if (paths.empty()) return fail("there is no lsf.cluster.{}", printable(hints.cluster));
    return read_site_file(paths.front());
  }
  for (const syntax::Line& line : shared.document.lines_of("Cluster")) consider(words(line.text).front());
  if (paths.size() > 1) {
    const std::string all = join(paths, " or ");
    std::erase_if(paths, std::not_fn(lists_this_host));
    if (paths.size() != 1) return fail("the cluster could be {}; choose with --cluster", printable(all));
  }
  const auto path = paths.empty() ? files.cluster_file(shared.document) : paths.front();
  if (!path) return fail("there is no lsf.cluster.NAME beside {}", printable(shared.path));
  return read_site_file(*path);
}

Result<SiteFile> find_batch_file(const syntax::SiteFiles& files, const Result<SiteFile>& cluster,
                                 std::string_view name) {
  if (!cluster) return cluster.error();
  const auto path = files.batch_file(name, base_name(cluster->path).substr(kClusterFilePrefix.size()));
  if (!path) return Error{formatted("there is no {} in LSB_CONFDIR", name), ENOENT};
  return read_site_file(*path);
}

std::vector<SiteFile> find_hidden_files(const SiteHints& hints, Environment variables,
                                        const std::array<const Result<SiteFile>*, 4>& in_force) {
  std::vector<SiteFile> hidden;
  if (syntax::SiteFiles{variables}.parameter("LSF_LIVE_CONFDIR").empty()) return hidden;
  variables.set("LSF_LIVE_CONFDIR", "");
  const syntax::SiteFiles files{variables};
  const auto shared = read_site_file(files.lsf_shared().value_or(""));
  const auto cluster = shared ? find_cluster_file(hints, files, *shared) : shared.error();
  const auto queues = find_batch_file(files, cluster, "lsb.queues");
  const auto hosts = find_batch_file(files, cluster, "lsb.hosts");
  for (const Result<SiteFile>* file : {&shared, &cluster, &queues, &hosts}) {
    const auto is_same = [&](const Result<SiteFile>* other) {
      return *other && real_path((*other)->path) == real_path((*file)->path);
    };
    if (*file && std::ranges::none_of(in_force, is_same)) hidden.push_back(**file);
  }
  return hidden;
}

}  // namespace

std::vector<Error> Installation::misread_lines() const {
  std::vector<Error> lines = conf.misread;
  for (const Result<SiteFile>* file : {&shared, &cluster, &queues}) {
    if (*file) std::ranges::copy((*file)->misread, std::back_inserter(lines));
  }
  return lines;
}

Result<SchedulerKind> parse_scheduler(std::string_view word) {
  const settings::SchedulerKind kind = NW_TRY(settings::parse_scheduler_name(word));
  if (is_lsf(kind)) return kind;
  return fail("{} has no LIM; here --scheduler takes lsf, ibm, volclava or openlava", quote(word));
}

Environment site_environment(const SiteHints& hints, const Environment& environment) {
  if (hints.conf_directory.empty()) return environment;
  return Environment{{"LSF_ENVDIR=" + absolute_path(hints.conf_directory)}};
}

Result<Installation> find_installation(const SiteHints& hints, const Environment& environment) {
  const Environment variables = site_environment(hints, environment);
  const syntax::SiteFiles files{variables};
  if (!files.lsf_conf()) {
    const std::string chosen = variables.get("LSF_ENVDIR");
    if (!exists(chosen + "/lsf.conf") && errno == EACCES) return fail_errno("{}/lsf.conf", printable(chosen));
    return Error{
        formatted("there is no lsf.conf in {}; source LSF's profile, or name its directory with --conf",
                  chosen.empty() ? "/etc or /opt/volclava/etc" : printable(chosen)),
        ENOENT};
  }
  SiteFile conf = NW_TRY(read_site_file(*files.lsf_conf()));
  // A parameter that we misread would send us to the wrong directory.
  for (const syntax::Line& line : conf.document.loose_lines) {
    for (const std::string_view key :
         words("LSF_SERVERDIR LSF_CONFDIR LSF_LIVE_CONFDIR LSB_CONFDIR LSB_ESUB_METHOD")) {
      if (line.text.starts_with(key)) NW_TRY(syntax::parse_assignment(line));
    }
  }
  std::vector<std::string> others = ibm_server_directories(files);
  auto server_directory = find_server_directory(hints, files, environment, others);
  auto scheduler = hints.scheduler ? *hints.scheduler : recognise_scheduler(conf, server_directory);
  auto shared = files.lsf_shared()
                    ? read_site_file(*files.lsf_shared())
                    : fail("there is no lsf.shared in LSF_CONFDIR or beside {}", printable(conf.path));
  auto cluster = shared ? find_cluster_file(hints, files, *shared) : shared.error();
  auto queues = find_batch_file(files, cluster, "lsb.queues");
  auto hosts = find_batch_file(files, cluster, "lsb.hosts");
  std::erase_if(others, [&](const std::string& each) {
    return !server_directory || real_path(each) == real_path(*server_directory);
  });
  std::vector<SiteFile> hidden = find_hidden_files(hints, variables, {&shared, &cluster, &queues, &hosts});
  return Installation{std::move(conf),
                      std::move(server_directory),
                      scheduler,
                      as_read_by(scheduler, std::move(shared)),
                      as_read_by(scheduler, std::move(cluster)),
                      as_read_by(scheduler, std::move(queues)),
                      as_read_by(scheduler, std::move(hosts)),
                      settings::SiteResources::read(files).administrators,
                      std::move(others),
                      std::move(hidden)};
}

}  // namespace nodeward::site
