// The kernel's settings for transparent huge pages. `root` is the folder that has sys/ in it.
#pragma once

#include <string>
#include <string_view>

namespace allocswap {

// "always", "madvise", "never" or "unavailable".
std::string kernel_huge_page_mode(std::string_view root = "");
inline bool offers_huge_pages(std::string_view mode) { return mode == "always" || mode == "madvise"; }
// Whether +prefault can work.
bool kernel_can_prefault();

// True in a virtual machine with free page reporting. The host must supply each such page again.
bool kernel_returns_free_huge_pages(std::string_view root = "");

}  // namespace allocswap
