#include "launcher/backend/description.h"

#include <charconv>

#include "launcher/system/huge_page_mode.h"

namespace allocswap {

Version Version::parse(std::string_view text) {
  Version version;
  const char* at = text.data();
  const char* const end = at + text.size();
  for (int* part : {&version.major, &version.minor, &version.patch}) {
    at = std::from_chars(at, end, *part).ptr;
    if (at == end || *at++ != '.') break;
  }
  return version;
}

Version Version::after(const ElfFile& file, std::string_view marker) {
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    std::string_view rest = file.at_address(segment.p_vaddr);
    while (const auto* found =
               static_cast<const char*>(memmem(rest.data(), rest.size(), marker.data(), marker.size()))) {
      rest.remove_prefix(found - rest.data() + marker.size());
      if (const Version version = parse(rest.substr(0, 20)); version.is_known()) return version;
    }
  }
  return {};
}

std::string Version::text() const {
  if (!is_known()) return "unknown";
  return patch == 0 ? cat(major, ".", minor) : cat(major, ".", minor, ".", patch);
}

bool Description::is_libc() const { return this == &glibc_backend(); }

Strings Description::page_modifiers(Version version, std::string_view mode) const {
  if (!offers_huge_pages(mode)) return {};
  const PageHabit habit = page_habit(version.is_known() ? version : newest_known);
  if (habit == PageHabit::kAsksForThem) return {"nothp"};
  // Under "always", +thp still makes the heap grow in whole huge pages.
  return mode == "always" && habit == PageHabit::kFollowsKernel ? Strings{"thp", "nothp"} : Strings{"thp"};
}

const std::vector<const Description*>& all_backends() {
  static const std::vector backends{&glibc_backend(), &tcmalloc_backend(), &jemalloc_backend(),
                                    &mimalloc_backend(), &tbbmalloc_backend()};
  return backends;
}

void write_each(const Values& values, std::string_view prefix, Environment& environment) {
  for (const auto& [key, value] : values) environment.set(cat(prefix, upper_case(key)), value);
}

void write_list(const Values& values, const ListSyntax& syntax, Environment& environment) {
  if (values.empty()) return;
  Strings items = split(environment.get(syntax.variable).value_or(""), syntax.between_items);
  for (const auto& [key, value] : values) {
    const std::string start = cat(syntax.key_prefix, key, syntax.between_key_and_value);
    std::erase_if(items, [&](const std::string& item) { return item.starts_with(start); });
    items.push_back(start + value);
  }
  environment.set(syntax.variable, join(items, syntax.between_items));
}

}  // namespace allocswap
