#include "profiler/analysis/own_code.h"

#include <algorithm>
#include <array>
#include <set>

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

std::string_view last_parts(std::string_view path, size_t count) {
  for (size_t at = path.size(); at > 0; --at) {
    if (path[at - 1] == '/' && --count == 0) return path.substr(at);
  }
  return path;
}

}  // namespace

bool is_users_module(std::string_view path) {
  const bool is_system_library =
      contains(base_name(path), ".so") && starts_with_any(path, {"/lib", "/usr/lib", "linux-vdso"});
  return !is_system_library && !is_runtime_library(path) && runtime_in(path) == nullptr &&
         !is_in_package(path);
}

bool is_users_source(std::string_view file) {
  return !is_in_package(file) && !starts_with_any(file, {"/rustc/", "/usr/include/"});
}

bool is_users_script(std::string_view file) {
  // Such as bin/gunicorn, which a package installs.
  const bool is_starter =
      directory_of(std::string(file)).ends_with("/bin") && !contains(base_name(file), ".");
  return !is_starter && !is_in_package(file) && (file == "<stdin>" || !file.starts_with('<'));
}

// "JS:*handler /app/server.js:12:3", or "void shop.Cart.add(int)".
bool is_users_generated_code(std::string_view name) {
  if (const size_t path = std::min(name.find(" /"), name.find(" file:/")); path != std::string_view::npos)
    return is_users_script(name.substr(path + 1));
  const std::string_view head = name.substr(0, name.find('('));
  const std::string_view method = head.substr(head.rfind(' ') + 1);
  return name.ends_with(')') && contains(method, ".") &&
         !starts_with_any(method, {"java.", "javax.", "jdk.", "sun.", "com.sun."});
}

// The two runs of a diff may have been in different folders.
std::map<std::string_view, std::string_view> short_script_names(const Profile& profile) {
  std::vector<bool> is_of_base(profile.locations.size());
  for (const auto* sites : {&profile.sites, &profile.mappings}) {
    for (const Profile::Site& site : *sites) {
      for (const uint32_t index : std::span(site.stack).first(site.is_base ? site.stack.size() : 0))
        is_of_base[index] = true;
    }
  }
  std::map<std::string_view, std::array<std::set<std::string_view>, 2>> namesakes;
  for (size_t index = 0; index < profile.locations.size(); ++index) {
    const std::string& file = profile.locations[index].lines[0].file;
    if (profile.locations[index].is_interpreted())
      namesakes[base_name(file)][is_of_base[index] ? 1 : 0].insert(file);
  }
  std::map<std::string_view, std::string_view> names;
  for (const auto& [name, runs] : namesakes) {
    constexpr size_t kMostParts = 4;
    size_t parts = 1;
    for (const std::set<std::string_view>& files : runs) {
      for (std::set<std::string_view> ends; parts < kMostParts; ++parts, ends.clear()) {
        for (const std::string_view file : files) ends.insert(last_parts(file, parts));
        if (ends.size() == files.size()) break;
      }
    }
    for (const std::set<std::string_view>& files : runs) {
      for (const std::string_view file : files) names[file] = last_parts(file, parts);
    }
  }
  return names;
}

}  // namespace allocswap
