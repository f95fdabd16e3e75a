#include "launcher/backend/huge_page_mode.h"
#include "launcher/backend/library.h"
#include "launcher/backend/packages.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/table.h"

namespace allocswap {

int backends_command(const Strings& arguments) {
  const Usage usage{"allocswap backends",
                    "",
                    "List the installed allocators, and how to get the others.",
                    Usage::kOthers,
                    {}};
  if (!parse_options(usage, arguments).empty()) fail("backends takes no arguments");
  const Style style = Style::of(STDOUT_FILENO);
  Table table({"backend", "version", "library"}, "lll");
  for (const Description* description : all_backends()) {
    const std::string name(description->name);
    try {
      const auto library = find_installed(*description);
      table.add(library ? Strings{name, library->version().text(), printable(library->path)}
                        : Strings{name, style.bad("missing"), install_command(*description)});
    } catch (const Error& error) {
      table.add({name, style.bad("unusable"), printable(error.what())});
    }
  }
  const std::string mode = kernel_huge_page_mode();
  const char* meaning = mode == "madvise"  ? "+thp turns them on"
                        : mode == "always" ? "on by default; +nothp turns them off"
                                           : "+thp has no effect";
  print(cat(table.to_text(style), "\nHuge pages: ", mode, " (", meaning,
            ")\nNext: allocswap compare -- COMMAND\n"));
  return 0;
}

}  // namespace allocswap
