// The kernel's setting for transparent huge pages.
#pragma once

#include <string>
#include <string_view>

namespace allocswap {

// "always", "madvise", "never" or "unavailable".
std::string kernel_huge_page_mode();
inline bool offers_huge_pages(std::string_view mode) { return mode == "always" || mode == "madvise"; }

}  // namespace allocswap
