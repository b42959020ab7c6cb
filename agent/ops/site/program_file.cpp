#include "agent/ops/site/program_file.hpp"

#include <elf.h>

#include <cstring>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::site {
namespace {

std::string processor_of(const Elf64_Ehdr& header) {
  const bool is_little_endian = header.e_ident[EI_DATA] == ELFDATA2LSB;
  if (!is_little_endian) return "a big-endian processor";
  switch (header.e_machine) {
    case EM_X86_64:
      return "x86_64";
    case EM_AARCH64:
      return "aarch64";
    case EM_PPC64:
      return "ppc64le";
    default:
      return formatted("ELF machine {}", header.e_machine);
  }
}

}  // namespace

ProgramFile ProgramFile::of(std::string_view bytes) {
  constexpr std::string_view kMark = "@(#)nodeward ";  // see version()
  Elf64_Ehdr header{};
  if (!bytes.starts_with(ELFMAG)) return {};
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
  ProgramFile file{.processor = processor_of(header)};
  // The table of sections comes last.
  const bool is_whole = header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize <= bytes.size();
  if (const std::size_t mark = bytes.find(kMark); is_whole && mark != std::string_view::npos) {
    const std::string_view rest = bytes.substr(mark + kMark.size());
    file.release = rest.substr(0, rest.find_first_not_of("0123456789."));
  }
  return file;
}

ProgramFile ProgramFile::read(const std::string& path) {
  return of(read_file(path, kLargestProgram).value_or(""));
}

}  // namespace nodeward::site
