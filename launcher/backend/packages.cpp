#include "launcher/backend/packages.h"

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {

Package package_of(const Description& description, std::string_view root) {
  Strings families;
  double release = 99;  // Debian's testing and unstable have no number.
  for (const std::string& line : split(read_file(cat(root, "/etc/os-release")).value_or(""), "\n")) {
    const Strings words = split(line, "=\"' ");
    if (words.size() < 2) continue;
    if (words[0] == "ID" || words[0] == "ID_LIKE")
      families.insert(families.end(), words.begin() + 1, words.end());
    if (words[0] == "VERSION_ID") release = to_number(words[1]).value_or(release);
  }
  if (contains(families, "fedora")) return {std::string(description.packages.fedora), "dnf install"};
  if (contains(families, "arch")) return {std::string(description.packages.arch), "pacman -S"};
  const bool is_ubuntu = contains(families, "ubuntu");
  if (!is_ubuntu && !contains(families, "debian")) return {};
  // Later releases renamed two packages.
  std::string name(description.packages.debian);
  if (name == "libtcmalloc-minimal4" && release >= (is_ubuntu ? 24 : 13)) name += "t64";
  if (name == "libmimalloc2.0" && release >= (is_ubuntu ? 25.1 : 13)) name = "libmimalloc3";
  return {name, "apt install"};
}

std::string install_hint(const Description& description, std::string_view root) {
  const Package package = package_of(description, root);
  return package.name.empty() ? cat("install the package that has ", join(description.sonames, " or "))
                              : cat("sudo ", package.installer, " ", package.name);
}

}  // namespace allocswap
