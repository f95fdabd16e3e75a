#include "launcher/backend/packages.h"

#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string release_field(std::string_view name) {
  for (const std::string& line : split(read_file("/etc/os-release").value_or(""), "\n")) {
    if (line.starts_with(cat(name, "="))) return replace_all(line.substr(name.size() + 1), "\"", "");
  }
  return "";
}

bool is_distribution(std::string_view family) {
  return contains(split(cat(release_field("ID"), " ", release_field("ID_LIKE")), " "), family);
}

}  // namespace

std::string package_name(const Description& description) {
  if (is_distribution("fedora")) return std::string(description.packages.fedora);
  if (is_distribution("arch")) return std::string(description.packages.arch);
  // Later releases renamed two packages.
  const double release = to_number(release_field("VERSION_ID")).value_or(99);
  const bool is_ubuntu = is_distribution("ubuntu");
  const std::string_view package = description.packages.debian;
  if (package == "libtcmalloc-minimal4" && release >= (is_ubuntu ? 24 : 13)) return cat(package, "t64");
  if (package == "libmimalloc2.0" && release >= (is_ubuntu ? 25.1 : 13)) return "libmimalloc3";
  return std::string(package);
}

std::string install_command(const Description& description) {
  const char* installer = is_distribution("fedora") ? "dnf install"
                          : is_distribution("arch") ? "pacman -S"
                                                    : "apt install";
  return cat("sudo ", installer, " ", package_name(description));
}

}  // namespace allocswap
