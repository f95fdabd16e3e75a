#include "profiler/analysis/function_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <set>

#include "support/file.h"

namespace allocswap {
namespace {

// The form that x86-64 compilers use for a function's address: four bytes, relative to themselves.
bool has_usual_addresses(const Dwarf_CIE& common) {
  const std::string_view augmentation = common.augmentation;
  const size_t size = common.augmentation_data_size;
  return augmentation.starts_with('z') && (augmentation.ends_with('R') || augmentation.ends_with("RS")) &&
         size > 0 && common.augmentation_data[size - 1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

std::vector<FunctionRange> read_section(Elf* elf, Elf_Data* data, uint64_t address) {
  std::vector<FunctionRange> ranges;
  std::set<Dwarf_Off> usual;
  const auto* identity = reinterpret_cast<const unsigned char*>(elf_getident(elf, nullptr));
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(identity, data, true, at, &next, &entry) == 0; at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      if (has_usual_addresses(entry.cie)) usual.insert(at);
    } else if (usual.contains(entry.fde.CIE_pointer) && entry.fde.end - entry.fde.start >= 8) {
      std::array<int32_t, 2> fields{};
      std::memcpy(fields.data(), entry.fde.start, sizeof fields);
      const uint64_t here = address + (entry.fde.start - static_cast<const uint8_t*>(data->d_buf));
      if (fields[1] > 0) ranges.push_back({here + fields[0], static_cast<uint64_t>(fields[1])});
    }
  }
  std::sort(ranges.begin(), ranges.end(),
            [](const auto& left, const auto& right) { return left.start < right.start; });
  return ranges;
}

}  // namespace

std::vector<FunctionRange> read_function_ranges(const std::string& path) {
  elf_version(EV_CURRENT);
  const Descriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  size_t names = 0;
  if (elf_getshdrstrndx(elf.get(), &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* name =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf.get(), names, header.sh_name) : nullptr;
    if (name == nullptr || std::string_view(name) != ".eh_frame") continue;
    Elf_Data* data = elf_rawdata(section, nullptr);
    if (data != nullptr && data->d_buf != nullptr) return read_section(elf.get(), data, header.sh_addr);
  }
  return {};
}

}  // namespace allocswap
