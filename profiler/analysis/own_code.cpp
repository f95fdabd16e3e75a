#include "profiler/analysis/own_code.h"

#include <algorithm>
#include <array>

#include "profiler/analysis/names.h"
#include "profiler/analysis/runtimes.h"
#include "support/text.h"

namespace allocswap {
namespace {

bool is_in_package(std::string_view path) {
  static constexpr std::array kFolders{"/site-packages/",   "/dist-packages/", "/lib/python3",
                                       "/lib64/python3",    "/gems/",          "/lib/ruby/",
                                       "/share/ruby/",      "/node_modules/",  "/share/nodejs/",
                                       "/.cargo/registry/", "/include/c++/",   "/lib/jvm/"};
  return std::any_of(kFolders.begin(), kFolders.end(),
                     [&](const char* folder) { return contains(path, folder); });
}

}  // namespace

bool is_users_module(std::string_view path) {
  const bool is_system_library =
      contains(base_name(path), ".so") && starts_with_any(path, {"/lib", "/usr/lib", "linux-vdso"});
  return !is_system_library && !is_runtime_library(path) && runtime_in(path) == nullptr &&
         !is_in_package(path);
}

bool is_users_source(std::string_view file) {
  // Such as bin/gunicorn, which a package installs.
  const bool is_starter =
      directory_of(std::string(file)).ends_with("/bin") && !contains(base_name(file), ".");
  return !is_starter && !is_in_package(file) &&
         (file == "<stdin>" || !starts_with_any(file, {"<", "/rustc/", "/usr/include/"}));
}

// "JS:*handler /app/server.js:12:3", or "void shop.Cart.add(int)".
bool is_users_generated_code(std::string_view name) {
  if (const size_t path = std::min(name.find(" /"), name.find(" file:/")); path != std::string_view::npos)
    return is_users_source(name.substr(path + 1));
  const std::string_view head = name.substr(0, name.find('('));
  const std::string_view method = head.substr(head.rfind(' ') + 1);
  return name.ends_with(')') && contains(method, ".") &&
         !starts_with_any(method, {"java.", "javax.", "jdk.", "sun.", "com.sun."});
}

}  // namespace allocswap
