#include "launcher/system/own_files.h"

#include "support/error.h"
#include "support/file.h"

namespace allocswap {

const std::string& own_program() {
  static const std::string path = read_link("/proc/self/exe");
  return path;
}

std::string own_file(std::string_view name) {
  const std::string folder = directory_of(own_program());
  // The build tree, the tools program's own folder, and the installed place as seen from bindir.
  for (const char* relative : {"/shim/", "/", "/" ALLOCSWAP_PRIVATE_DIR_FROM_BINDIR "/"}) {
    const std::string path = cat(folder, relative, name);
    if (access(path.c_str(), F_OK) == 0)
      return contains(path, "/../") ? real_path(path).value_or(path) : path;
  }
  fail("cannot find ", name, " near '", folder, "'; build or install allocswap again, and mount /proc");
}

}  // namespace allocswap
