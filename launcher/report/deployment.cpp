#include "launcher/report/deployment.h"

#include "launcher/backend/packages.h"
#include "launcher/launch/preload.h"
#include "profiler/recording/layout.h"
#include "support/error.h"
#include "support/escape.h"

namespace allocswap {
namespace {

// A backslash escapes a quote in systemd's, Docker's and YAML's double quotes alike.
std::string in_double_quotes(std::string_view text) {
  return cat("\"", replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\"");
}

std::string line_for(const std::string& format, const std::string& name, const std::string& value) {
  if (format == "systemd")
    return cat("Environment=", in_double_quotes(replace_all(cat(name, "=", value), "%", "%%")));
  if (format == "docker") return cat("ENV ", name, "=", replace_all(in_double_quotes(value), "$", "\\$"));
  if (format == "kubernetes")
    return cat("  - name: ", name, "\n    value: ", in_double_quotes(replace_all(value, "$", "$$")));
  return cat("export ", name, "=", shell_quote(value));
}

Strings requirements(const Spec& spec, const Launch& launch) {
  Strings lines{cat("allocswap --backend ", spec.text(), ", for ", launch.library->title())};
  for (const std::string& file : launch.preloads) {
    const std::string package = package_of(*launch.library->description).name;
    const bool is_packaged = file == launch.library->path && !spec.is_path() && !package.empty();
    const bool is_ours = recording::is_own_library(file);
    lines.push_back(cat("Needs ", file,
                        is_ours       ? " (package allocswap, or copy the file)"
                        : is_packaged ? cat(" (package ", package, ")")
                                      : ""));
  }
  if (launch.library->description->is_libc() && !preloaded_allocator(Environment::inherited()).empty())
    lines.emplace_back("Needs the allocator that is in LD_PRELOAD now to be taken out of it");
  if (spec.huge_pages == true)
    lines.emplace_back("Needs the host's transparent huge pages set to madvise or always");
  return lines;
}

}  // namespace

std::string deployment_lines(const Spec& spec, const Launch& launch, const std::string& format) {
  Strings lines;
  for (const std::string& comment : requirements(spec, launch))
    lines.push_back(cat("# ", printable(comment), "."));
  const Strings& names = launch.environment.changed_names();
  if (names.empty()) lines.emplace_back("# No variable is needed.");
  if (format == "systemd") lines.emplace_back("[Service]");
  if (format == "kubernetes") lines.emplace_back(names.empty() ? "env: []" : "env:");
  for (const std::string& name : names) {
    const std::string value = launch.environment.get(name).value_or("");
    if (printable(value) != value)
      fail("the value of ", name, " has a control character; rename the file that it names");
    lines.push_back(line_for(format, name, value));
  }
  return cat(join(lines, "\n"), "\n");
}

}  // namespace allocswap
