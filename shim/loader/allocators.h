// How injected code tells the allocators apart. One that is not listed can be swapped in all the same.
#pragma once

#include <array>
#include <string_view>

namespace allocswap::shim {

struct KnownAllocator {
  std::string_view name;
  const char* marker;          // A symbol that only it defines.
  std::string_view file_stem;  // How the name of every build that replaces malloc starts.
  std::string_view api_prefixes;
};

inline constexpr auto kKnownAllocators = std::to_array<KnownAllocator>({
    {"tcmalloc", "tc_version", "libtcmalloc", "tc_ MallocExtension_ _ZN15MallocExtension"},
    {"jemalloc", "mallctl", "libjemalloc",
     "mallctl mallocx nallocx rallocx xallocx sallocx dallocx sdallocx"},
    {"mimalloc", "mi_version", "libmimalloc", "mi_"},
    {"tbbmalloc", "__TBB_malloc_proxy", "libtbbmalloc_proxy", ""},
});

}  // namespace allocswap::shim
