#include "launcher/system/huge_page_mode.h"

#include <sys/mman.h>

#include "processor/processor.h"
#include "shim/loader/settings.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

std::string kernel_huge_page_mode(std::string_view root) {
  // From Linux 6.8 each size has a mode of its own, which overrides the general one.
  for (const std::string& file :
       {cat("hugepages-", processor::huge_page_size() / kKiB, "kB/enabled"), cat("enabled")}) {
    const std::string modes = read_file(cat(root, "/sys/kernel/mm/transparent_hugepage/", file)).value_or("");
    const size_t open = modes.find('[');
    if (open != std::string::npos && !contains(modes, "[inherit]"))
      return modes.substr(open + 1, modes.find(']') - open - 1);
  }
  return "unavailable";
}

bool kernel_can_prefault() {
  return processor::huge_page_size() == settings::kPrefaultedPage &&
         madvise(nullptr, 0, settings::kPopulateWrite) == 0;
}

bool kernel_returns_free_huge_pages(std::string_view root) {
  // Until a driver asks for reporting, the order is one that no free block has: 11, or from Linux 6.2, -1.
  constexpr double kLargestOrder = 10;
  const auto order = to_number(
      read_file(cat(root, "/sys/module/page_reporting/parameters/page_reporting_order")).value_or(""));
  return order >= 0 && order <= kLargestOrder;
}

}  // namespace allocswap
