// lsf.cluster.NAME: administrators, hosts, and where each resource is found.
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"

namespace nodeward::config {
namespace {

using Location = HostRules::Location;

void read_administrators(const syntax::Document& document, Reading& reading) {
  for (const syntax::Line& line : document.lines_of("ClusterAdmins")) {
    const auto names = syntax::parse_administrators(line);
    if (!names) {
      reading.mistake(names.error());
      continue;
    }
    std::ranges::copy(*names, std::back_inserter(reading.cluster.administrators));
    const auto assignment = syntax::parse_assignment(line);
    if (assignment && !is_one_of(assignment->key, "Administrators"))
      reading.ignore_if_minor(line.where, assignment->key);
  }
}

Result<std::size_t> find_site_resource(std::string_view name, const Cluster& cluster) {
  const auto position = find_resource(cluster.resources, name);
  if (!position) return unknown_resource(name, cluster.resources);
  if (*position < kBuiltInCount)
    return fail("{} is a built-in resource, which cannot be set here", quote(name));
  return *position;
}

Result<std::string> static_value(const Resource& resource, std::string_view text) {
  if (resource.type == Resource::Type::boolean) {
    if (text.empty()) return std::string{"1"};
    return std::string{NW_TRY(parse_yes_or_no(text).within(resource.name)) ? "1" : "0"};
  }
  if (text.empty()) return fail("{} needs a value", quote(resource.name));
  if (resource.type == Resource::Type::numeric && !parse_number(text))
    return fail("{} needs a number, not {}", quote(resource.name), quote(text));
  if (text.size() > 2 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
  return std::string{text};
}

// "linux !bigmem rack=7"
Result<> read_host_resources(const syntax::Row& row, HostRules::Description& description, Reading& reading) {
  const std::string list = row["RESOURCES"];
  for (std::string_view word : words(list)) {
    if (word.starts_with('!')) {
      reading.ignore(row.line.where, "the `!` of an exclusive resource");
      word.remove_prefix(1);
    }
    const std::string_view name = take_until(word, '=');
    // IBM's installer writes `mg` here, and sites keep working after they remove it from lsf.shared.
    if (!find_resource(reading.cluster.resources, name)) {
      reading.warn(row.line.where, formatted("{} is not declared in lsf.shared and is ignored", quote(name)));
      continue;
    }
    const std::size_t position = NW_TRY(find_site_resource(name, reading.cluster));
    const Resource& resource = reading.cluster.resources[position];
    if (resource.is_dynamic) {
      reading.warn(row.line.where,
                   formatted("{} is dynamic, so it is ignored under RESOURCES", quote(resource.name)));
    } else {
      description.values[position] = NW_TRY(static_value(resource, word));
    }
  }
  return Ok{};
}

Result<> read_host_description(const syntax::Row& row, Reading& reading) {
  HostRules& rules = reading.cluster.rules;
  const auto unless_detected = [](const std::string& text) { return text == "!" ? "" : text; };
  HostRules::Description description{.type = unless_detected(row["type"]),
                                     .model = unless_detected(row["model"])};
  if (!row["server"].empty()) {
    if (!is_one_of(row["server"], "0 1"))
      return fail("server: expected 1 or 0, found {}", quote(row["server"]));
    description.is_server = row["server"] == "1";
  }
  NW_TRY(read_host_resources(row, description, reading).within("RESOURCES"));
  if (!description.type.empty() && !contains(rules.types, lower(description.type)))
    rules.types.push_back(lower(description.type));
  if (!description.model.empty() && rules.cpu_factors.emplace(lower(description.model), 1).second) {
    reading.warn(row.line.where,
                 formatted("the model {} is not in the HostModel section, so its CPUFACTOR is 1",
                           quote(description.model)));
  }

  const std::size_t position = rules.descriptions.size();
  rules.descriptions.push_back(description);
  const std::string list = row["HOSTNAME"];
  for (const std::string_view word : words(list)) {
    if (syntax::has_wildcard(word)) return fail("HOSTNAME takes names and ranges, not {}", quote(word));
    for (const std::string& name : NW_TRY(syntax::expand_names(word, reading.budget).within(quote(word)))) {
      const syntax::HostName host{name};
      if (rules.description_of.find(host)) return fail("the host {} is listed twice", quote(name));
      rules.description_of.set(host, position);
      if (description.is_server) reading.cluster.hosts.push_back(name);
    }
  }
  return Ok{};
}

struct WrittenInstance {
  std::string_view value;
  std::string_view hosts;
};

// "5@[h1 n[2-4]] [others]"
Result<std::vector<WrittenInstance>> split_instances(std::string_view text) {
  std::vector<WrittenInstance> instances;
  for (; !text.empty(); text = trim(text)) {
    const std::string_view whole = text;
    std::string_view value = trim(take_until(text, '['));
    std::size_t length = 0;
    int depth = 1;
    for (; length < text.size() && depth > 0; ++length) {
      if (text[length] == '[') ++depth;
      if (text[length] == ']') --depth;
    }
    if (depth > 0 || (!value.empty() && !value.ends_with('@')) || trim(text.substr(0, length - 1)).empty())
      return fail("expected [hosts] or value@[hosts], found {}", quote(whole));
    instances.push_back({trim(take_until(value, '@')), trim(text.substr(0, length - 1))});
    text.remove_prefix(length);
  }
  if (instances.empty()) return fail("expected [default], [all] or [hosts]");
  return instances;
}

Result<> add_instance(const WrittenInstance& written, const syntax::Line& line, Location& location,
                      Reading& reading) {
  Cluster& cluster = reading.cluster;
  Resource& resource = cluster.resources[location.resource];
  const bool is_per_host = is_one_of(written.hosts, "default");
  std::optional<std::string> value;
  if (resource.is_dynamic) {
    if (!written.value.empty())
      reading.warn(line.where, formatted("{} is dynamic, so its value is ignored", quote(resource.name)));
  } else if (!written.value.empty() || !is_per_host) {
    value = NW_TRY(static_value(resource, written.value));
  }

  const std::size_t position = location.instances.size();
  // Nothing is used up of a static Boolean, so each host may as well have its own.
  if (is_per_host || (resource.type == Resource::Type::boolean && !resource.is_dynamic)) {
    location.instances.push_back({.value = value});
  } else {
    resource.is_shared = true;
    location.instances.push_back({.pool = cluster.pools.size()});
    cluster.pools.push_back({location.resource, value, join(words(written.hosts), " ")});
  }
  if (is_per_host || is_one_of(written.hosts, "others")) {
    if (std::exchange(location.others, position)) return fail("`others` appears twice");
    return Ok{};
  }
  if (is_one_of("default", written.hosts) || is_one_of("others", written.hosts))
    return fail("`default` and `others` must be alone in their brackets");
  const syntax::SharedHostSet hosts = NW_TRY(syntax::HostSet::parse(written.hosts, {}, reading.budget));
  if (const auto clash = location.instance_of.add(hosts, position, cluster.hosts))
    return fail("the host {} is in two instances", quote(clash->host));
  return Ok{};
}

bool is_located(const HostRules& rules, std::size_t resource) {
  return std::ranges::find(rules.locations, resource, &Location::resource) != rules.locations.end();
}

Result<> read_location(const syntax::Row& row, Reading& reading) {
  HostRules& rules = reading.cluster.rules;
  const std::string name = row["RESOURCENAME"];
  // Working IBM sites map LSF's GPU resources without declaring them.
  if (is_gpu_resource(name) && !find_resource(reading.cluster.resources, name)) {
    reading.ignore(row.line.where, name);
    return Ok{};
  }
  const std::size_t resource = NW_TRY(find_site_resource(name, reading.cluster));
  if (is_located(rules, resource)) return fail("{} is mapped twice", quote(name));
  Location& location = rules.locations.emplace_back(Location{.resource = resource});
  const std::string text = row["LOCATION"];
  const std::vector<WrittenInstance> instances = NW_TRY(split_instances(text).within("LOCATION"));
  for (const WrittenInstance& instance : instances) {
    if (instances.size() > 1 && is_one_of(instance.hosts, "default"))
      return fail("LOCATION: [default] cannot go with other instances; [others] can");
    NW_TRY(add_instance(instance, row.line, location, reading).within("LOCATION"));
  }
  return Ok{};
}

// Brackets say well enough where a LOCATION ends, so the parentheses may be left out.
syntax::Document with_enclosed_locations(syntax::Document document) {
  for (syntax::Section& section : document.sections) {
    if (!equal_ignoring_case(section.name, "ResourceMap")) continue;
    for (syntax::Line& line : section.lines) {
      std::string_view rest = line.text;
      const std::string_view name = take_word(rest);
      if (rest.ends_with(']') && !contains(line.text, '(')) line.text = formatted("{} ({})", name, rest);
    }
  }
  return document;
}

void locate_unmapped(bool has_map, const syntax::Document& lsf_shared, Reading& reading) {
  Cluster& cluster = reading.cluster;
  const std::vector<syntax::Row> declarations = syntax::rows_of(lsf_shared, "Resource");
  for (std::size_t position = kBuiltInCount; position < cluster.resources.size(); ++position) {
    const Resource& resource = cluster.resources[position];
    if (!resource.is_dynamic || is_located(cluster.rules, position)) continue;
    const auto declared = std::ranges::find(declarations, resource.name,
                                            [](const syntax::Row& row) { return row["RESOURCENAME"]; });
    if (has_map && declared != declarations.end()) {
      reading.warn(declared->line.where,
                   formatted("{} is in no ResourceMap row, so no host measures it", quote(resource.name)));
    } else {
      cluster.rules.locations.push_back(
          {.resource = position, .instances = std::vector<Location::Instance>(1), .others = 0});
    }
  }
}

}  // namespace

void read_cluster_file(const syntax::Document& document, const syntax::Document& lsf_shared,
                       Reading& reading) {
  reading.open(document, "ClusterAdmins Host ResourceMap Parameters");
  read_administrators(document, reading);
  for (const Setting& setting : reading.settings(document.lines_of("Parameters")))
    reading.ignore_if_minor(setting.line.where, setting.key);
  for (const syntax::Row& row : reading.rows(document, "Host", "HOSTNAME model type server RESOURCES"))
    reading.check(row.line, read_host_description(row, reading));
  for (const syntax::Row& row :
       reading.rows(with_enclosed_locations(document), "ResourceMap", "RESOURCENAME LOCATION"))
    reading.check(row.line, read_location(row, reading));
  locate_unmapped(has_section(document, "ResourceMap"), lsf_shared, reading);
}

}  // namespace nodeward::config
