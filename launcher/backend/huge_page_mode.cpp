#include "launcher/backend/huge_page_mode.h"

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

std::string kernel_huge_page_mode() {
  const std::string modes = read_file("/sys/kernel/mm/transparent_hugepage/enabled").value_or("");
  const size_t open = modes.find('[');
  return open == std::string::npos ? "unavailable" : modes.substr(open + 1, modes.find(']') - open - 1);
}

bool kernel_returns_free_huge_pages() {
  // Until a driver asks for reporting, the order is one that no free block has.
  constexpr double kLargestOrder = 10;
  const Strings order =
      split(read_file("/sys/module/page_reporting/parameters/page_reporting_order").value_or(""), "\n");
  return !order.empty() && to_number(order[0]).value_or(kLargestOrder + 1) <= kLargestOrder;
}

}  // namespace allocswap
