#include "launcher/backend/huge_page_mode.h"

#include "support/file.h"

namespace allocswap {

std::string kernel_huge_page_mode() {
  const std::string modes = read_file("/sys/kernel/mm/transparent_hugepage/enabled").value_or("");
  const size_t open = modes.find('[');
  return open == std::string::npos ? "unavailable" : modes.substr(open + 1, modes.find(']') - open - 1);
}

}  // namespace allocswap
